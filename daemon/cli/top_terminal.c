#include "cli/top_terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"

/* The other screen, without a cursor or wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH};

static struct termios settings_before;
static bool has_keyboard;

static void put(struct slice text)
{
    for (ssize_t written; text.length; text = slice_after(text, (size_t)written)) {
        written = write(STDOUT_FILENO, text.data, text.length);
        if (written < 0)
            return;
    }
}

static void take_terminal(void)
{
    struct termios settings = settings_before;

    settings.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &settings);
    put(SLICE(ENTER));
}

static void return_terminal(void)
{
    put(SLICE(LEAVE));
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &settings_before);
}

/* After a resize or a resumption, interrupting the wait is what draws the screen again. */
static void hear_signal(int number)
{
    int errno_before = errno;

    if (number == SIGCONT) {
        take_terminal();
    } else if (number != SIGWINCH) {
        return_terminal();
        if (number == SIGINT)
            _exit(0);
        if (number != SIGTSTP)
            signal(number, SIG_DFL);
        raise(number == SIGTSTP ? SIGSTOP : number);
    }
    errno = errno_before;
}

static void handle_signals(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], &action, NULL);
}

void terminal_enter(void)
{
    has_keyboard = tcgetattr(STDIN_FILENO, &settings_before) == 0;
    handle_signals(hear_signal);
    take_terminal();
}

void terminal_leave(void)
{
    return_terminal();
    handle_signals(SIG_DFL);
}

void terminal_measure(size_t *columns, size_t *rows)
{
    struct winsize size = {0};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *columns = size.ws_col ? size.ws_col : 80;
    *rows = size.ws_row ? size.ws_row : 24;
}

/* Line by line and in one write, since clearing the whole screen first would flicker. */
void terminal_show(struct slice lines)
{
    CLEANUP(buffer_free) struct buffer output = {0};

    for (size_t row = 1; lines.length; row++) {
        struct slice line = slice_cut(&lines, '\n');

        buffer_printf(&output, "\033[%zuH\033[%c%.*s", row, lines.length ? 'K' : 'J',
                      SLICE_PRINT(line));
    }
    put(buffer_slice(&output));
}

enum terminal_event terminal_wait(int64_t until_us)
{
    struct pollfd keyboard = {.fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN};
    int64_t wait_us = until_us - clock_monotonic_us();
    int ready = wait_us > 0 ? poll(&keyboard, 1, (int)howmany(wait_us, US_PER_MS)) : 0;
    char key;

    if (ready == 0)
        return TERMINAL_TIME_UP;
    if (ready > 0 && (read(STDIN_FILENO, &key, 1) != 1 || ascii_lower(key) == 'q'))
        return TERMINAL_QUIT;
    return TERMINAL_NEEDS_DRAWING;
}

/* The kernel's own words for a refusal, which libbpf gives only to its log. */
#pragma once

/* Keeps libbpf off stderr, unless SLUICE_BPF_DEBUG is set, and forgets this thread's complaint. */
void complaint_listen(void);

/* What the kernel has said to this thread since, or else the text of `result`, a negative errno. */
const char *complaint_text(int result);

/* Sends counted floods of TCP packets from sources in 10.0.0.0/8 down a test host's veth.
 *
 *     forged_flood INTERFACE TO_MAC TO_IP PORT syn|ack SOURCES
 *
 * Reads a count from each line of its input, and answers with the nanoseconds that a packet took.
 * The receiving side runs within the send call, so they include whatever filter is there. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

enum { BATCH = 64, STALLS_MAX = 10000 };

struct headers {
    struct iphdr ip;
    struct tcphdr tcp;
};

static uint16_t checksum(const void *data, size_t bytes, uint32_t sum)
{
    for (size_t at = 0; at < bytes; at += 2) {
        uint16_t word;

        memcpy(&word, (const char *)data + at, sizeof word);
        sum += word;
    }
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t) ~(sum + (sum >> 16));
}

static struct headers from_source(struct headers headers, uint32_t number)
{
    /* The addresses lie just before the TCP header, as they do in its pseudo-header. */
    const char *summed = (const char *)&headers + offsetof(struct iphdr, saddr);

    headers.ip.saddr = htonl(10U << 24 | ((number + 1) * 2654435761U & 0xffffff));
    headers.ip.check = checksum(&headers.ip, sizeof headers.ip, 0);
    headers.tcp.check =
        checksum(summed, 8 + sizeof headers.tcp, htons(IPPROTO_TCP + sizeof headers.tcp));
    return headers;
}

struct flood {
    int sender;
    struct sockaddr_ll link;
    struct headers pattern;
    unsigned long sources;
    unsigned long sent;
};

static bool send_packets(struct flood *flood, unsigned long count)
{
    struct headers batch[BATCH];
    struct iovec parts[BATCH];
    struct mmsghdr messages[BATCH];
    unsigned long end = flood->sent + count;

    for (size_t i = 0; i < BATCH; i++) {
        parts[i] = (struct iovec){&batch[i], sizeof *batch};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &flood->link,
                                              .msg_namelen = sizeof flood->link,
                                              .msg_iov = &parts[i],
                                              .msg_iovlen = 1};
    }
    for (unsigned stalls = 0; flood->sent < end;) {
        for (size_t i = 0; i < BATCH; i++)
            batch[i] = from_source(flood->pattern, (uint32_t)((flood->sent + i) % flood->sources));

        int result = sendmmsg(flood->sender, messages, (unsigned)MIN(BATCH, end - flood->sent), 0);

        /* With XDP a veth has a ring, which fills if the receiving side is put off. */
        if (result >= 0)
            flood->sent += (unsigned long)result;
        else if (errno == ENOBUFS && ++stalls < STALLS_MAX)
            usleep(100);
        else
            return false;
    }
    return true;
}

int main(int count, char **words)
{
    const struct ether_addr *mac = count == 7 ? ether_aton(words[2]) : NULL;

    if (!mac) {
        fputs("usage: INTERFACE TO_MAC TO_IP PORT syn|ack SOURCES\n", stderr);
        return 2;
    }
    struct sockaddr_ll link = {.sll_family = AF_PACKET,
                               .sll_protocol = htons(ETH_P_IP),
                               .sll_ifindex = (int)if_nametoindex(words[1]),
                               .sll_halen = ETH_ALEN};
    struct headers pattern = {
        .ip = {.version = 4,
               .ihl = 5,
               .tot_len = htons(sizeof pattern),
               .ttl = 64,
               .protocol = IPPROTO_TCP,
               .daddr = inet_addr(words[3])},
        .tcp = {.th_sport = htons(50000),
                .th_dport = htons((uint16_t)strtoul(words[4], NULL, 10)),
                .th_off = 5,
                .th_flags = strcmp(words[5], "syn") == 0 ? TH_SYN : TH_ACK},
    };
    struct flood flood = {socket(AF_PACKET, SOCK_DGRAM, 0), link, pattern,
                          strtoul(words[6], NULL, 10), 0};
    char line[32];

    memcpy(flood.link.sll_addr, mac, ETH_ALEN);
    while (fgets(line, sizeof line, stdin)) {
        unsigned long packets = strtoul(line, NULL, 10);
        int64_t began_us = clock_monotonic_us();

        if (!send_packets(&flood, packets)) {
            perror("forged_flood");
            return 1;
        }
        printf("%.2f\n", (double)(clock_monotonic_us() - began_us) * 1000 / (double)packets);
        fflush(stdout);
    }
    return 0;
}

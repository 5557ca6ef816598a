/* The first stage of a port: int16 samples at 48 kHz on standard input, the vectors' excerpt of baseband out. */
#include <stdio.h>

#include "tables.h"

enum { TAPS = sizeof chirpfix_converter_taps_words[0] / sizeof chirpfix_converter_taps_words[0][0] };

static int32_t narrow(int64_t sum, int bits) { return (sum + (1LL << bits >> 1)) >> bits; }

int main(void) {
    static int16_t samples[48000];
    if (!fread(samples + CHIRPFIX_CONVERTER_LEAD, 2, 24000, stdin)) return 1;
    for (int out = 1200; out < 1208; out++) {
        const int16_t *window = samples + chirpfix_converter_starts[0] + out * CHIRPFIX_CONVERTER_STRIDE;
        const int16_t *mixer = chirpfix_converter_mixer_words[out % CHIRPFIX_CONVERTER_SLOW_HOP];
        int64_t band[2] = {0, 0};
        for (int part = 0; part < 2; part++) {
            for (int tap = 0; tap < TAPS; tap++) band[part] += window[tap] * chirpfix_converter_taps_words[0][tap][part];
            band[part] = narrow(band[part], CHIRPFIX_CONVERTER_TAPS_BITS + 15 - 24);
        }
        printf("%d ", narrow(band[0] * mixer[0] - band[1] * mixer[1], CHIRPFIX_CONVERTER_MIXER_BITS));
        printf("%d\n", narrow(band[0] * mixer[1] + band[1] * mixer[0], CHIRPFIX_CONVERTER_MIXER_BITS));
    }
}

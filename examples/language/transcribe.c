/* Writes down English speech. Each 30 seconds of it are 80 x 3,000 log-mel features, as floats.
 *
 * usage: transcribe VOCABULARY <FEATURES */
#include <stdio.h>

#include "stream.h"

enum { LISTEN, WRITE }; /* TRANSCRIBE_ENTRY_LISTEN and so on in transcribe.h */
enum { END_OF_TEXT = 50257, START, ENGLISH, TRANSCRIBE = 50359, NO_TIMESTAMPS = 50363 };
enum { BANDS = 80, FRAMES = 3000 };

static float features[BANDS * FRAMES];

static tg_status transcribe(tg_instance *model)
{
    static tokens task;
    task = (tokens){{START, ENGLISH, TRANSCRIBE, NO_TIMESTAMPS}, 4};
    const DLTensor sound = {
        features, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){BANDS, FRAMES}, NULL, 0};
    const tg_status status = tg_instance_call(model, LISTEN, NULL, &sound, 1, NULL, 0);
    return status == TG_OK ? stream(model, WRITE, &task, END_OF_TEXT) : status;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !read_vocabulary(argv[1])) {
        fputs("usage: transcribe VOCABULARY <FEATURES\n", stderr);
        return TG_BAD_ARGUMENT;
    }
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    while (status == TG_OK && fread(features, sizeof features, 1, stdin) == 1)
        status = transcribe(model);
    return finish(model, status);
}

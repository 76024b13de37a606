/* Writes down the English speech on standard input: floats at 16 kHz, a line for each 30 seconds.
 */
#include <stdio.h>

#include "stream.h"

enum { LISTEN, WRITE, TEXT }; /* TRANSCRIBE_ENTRY_LISTEN and so on in transcribe.h */
enum { END_OF_TEXT = 50257, START, ENGLISH, TRANSCRIBE = 50359, NO_TIMESTAMPS = 50363 };
enum { MOST_SAMPLES = 30 * 16000 };

int main(void)
{
    static float samples[MOST_SAMPLES];
    int64_t count;
    const DLTensor sound = vector_of(samples, (DLDataType){kDLFloat, 32, 1}, &count);
    const DLTensor task = vector_of((int64_t[]){START, ENGLISH, TRANSCRIBE, NO_TIMESTAMPS},
                                    (DLDataType){kDLInt, 64, 1}, &(int64_t){4});
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    while (status == TG_OK &&
           (count = (int64_t)fread(samples, sizeof *samples, MOST_SAMPLES, stdin)))
        if ((status = tg_instance_call(model, LISTEN, NULL, &sound, 1, NULL, 0)) == TG_OK)
            status = stream(model, (writer){WRITE, TEXT, END_OF_TEXT}, task);
    return finish(model, status);
}

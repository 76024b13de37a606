/* Translates each line of standard input, such as "translate English to German: Good morning." */
#include "stream.h"

enum { READ, WRITE, TEXT }; /* TRANSLATE_ENTRY_READ and so on in translate.h */
enum { START_OF_TEXT = 0, END_OF_TEXT = 1 };

int main(void)
{
    const DLTensor start =
        vector_of(&(int64_t){START_OF_TEXT}, (DLDataType){kDLInt, 64, 1}, &(int64_t){1});
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    for (const char *line; status == TG_OK && (line = read_line());)
        if ((status = call_with_text(model, READ, line, NULL)) == TG_OK)
            status = stream(model, (writer){WRITE, TEXT, END_OF_TEXT}, start);
    return finish(model, status);
}

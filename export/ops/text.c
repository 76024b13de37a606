/* The ops of tgexport.Tokenizer. */
#include "export/ops/op.h"

static tg_value tokenize(tg_builder *b, tg_call *call)
{
    const bool encodes = call->op->variant == TG_ENCODE_TEXT;
    tg_value x = tg_arg_self(b, call), tables = tg_arg_tensor(b, call, "tables");
    tg_expect(b,
              tg_rank(x) == 1 &&
                  (encodes ? x->dtype == TG_UINT8 : x->dtype == TG_INT64 || x->dtype == TG_INT32),
              encodes ? "text: uint8 along one axis" : "ids: integers along one axis");
    tg_expect(b, tables->dtype == TG_INT32 && tg_rank(tables) == 1, "a tokenizer's tables");
    const tg_value arguments[] = {encodes ? x : tg_cast(b, x, TG_INT64), tables};
    return tg_result_new(b, tg_invoke_extra(b, call->op->variant, arguments, TG_COUNT(arguments)),
                         encodes ? TG_INT64 : TG_UINT8, *TG_SHAPE(NULL));
}

const tg_op tg_text_ops[] = {
    {"tgexport_text::encode(text, tables)", tokenize, TG_ENCODE_TEXT},
    {"tgexport_text::decode(ids, tables)", tokenize, TG_DECODE_TEXT},
    {0},
};

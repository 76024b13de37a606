/* A sample gives each argument a value that goes by its name. So a new op needs a line here only if
 * it wants other values than most. */
#include "aot/commands/samples.h"

#include <fnmatch.h>
#include <string.h>

#include "codegen/codegen.h"
#include "export/derive/derive.h"
#include "export/import/text/text.h"

/* A line is part of a sample only if the sample uses what it defines. */
static const char *const definitions[] = {

    "input y: float32[n, m]",
    "input z: float32[n, m]",
    "input one: float32[]",
    "input line: float32[m]",
    "input four: float32[4]",
    "input square: float32[m, m]",
    "input stack: float32[2, n, m]",
    "input squares: float32[2, m, m]",
    "input image1: float32[n, 4, m]",
    "input image2: float32[2, 4, n, m]",
    "input image3: float32[2, 4, 3, n, m]",
    "input filter1: float32[4, 4, 3]",
    "input filter2: float32[4, 4, 3, 3]",
    "input filter3: float32[4, 4, 2, 3, 3]",
    "input boxes: float32[n, 4]",
    "input scores: float32[n]",
    "input picture: uint8[3, n, m]",
    "input truths: bool[n, m]",
    "input integers: int64[n, m]",
    "input places: int64[m]",
    "input triples: float32[n, 3]",
    "input cube: float32[m, m, m]",
    "input classes: int64[n]",
    "input grid2: float32[2, m, n, 2]",
    "input grid3: float32[2, 2, m, n, 3]",
    "input theta: float32[2, 2, 3]",
    "input sequence: float32[n, m, 4]",
    "input hidden: float32[m, 4]",
    "input block: float32[4, 4]",
    "input waves: complex64[n, m]",
    "input signal: float32[n, m + 8]",
    "input spectra: complex64[2, 3, n]",
    "input text: uint8[n]",
    "weight stored = \"stored.npy\"",
    "states = unsqueeze(hidden, 0)",
    "steps = flatten(sequence, 0, 1)",
    "step_sizes = full([n], m, dtype=int64)",
    "gates3 = repeat(block, [3, 1])",
    "gates4 = repeat(block, [4, 1])",
    "twelve = repeat(four, [3])",
    "starts = zeros([2], dtype=int64)",
    "rising = arange(m, dtype=float32)",
    "regions = pad(boxes, [1, 0])",
    "patches = im2col(image2, [2, 2], [1, 1], [1, 1], [1, 1])",
    "pixels2 = zeros_like(image2, dtype=int64)",
    "pixels3 = zeros_like(image3, dtype=int64)",
    "middle = diagonal(y)",
    "chances = sigmoid(x)",
    "variances = exp(four)",
    "column = select(y, 1, 0)",
    "even = repeat(image2, [1, 1, 2, 2])",
    "bytes = to.dtype(integers, int8)",
    "scales = exp(column)",
    "zeros = zeros_like(column, dtype=int64)",
    "unit = eye(m)",
    "gram = linear(square, square)",
    "definite = add(gram, unit)",
    "tall = cat([definite, x])",
    "pivots = ones([m], dtype=int32)",
    "failures = zeros([n], dtype=int32)",
    "pairs = stack([x, y], 2)",
    "letters = bitwise_and(text, 127)",
    "tables = zeros([m], dtype=int32)",
    "png = encode_png(picture)",
    "jpeg = encode_jpeg(picture)",
};

/* Patterns of names, and arguments for them. The last value of an argument holds. An argument that
 * has a default keeps it, unless a line after the first gives another. */
static const char *const choices[][2] = {
    {"*",
     "self=x input=x a=x mean=x other=y src=y end=y tensor1=y tensor2=z exponent=2 weight=four "
     "bias=four "
     "running_mean=four running_var=variances dim=1 dims=[1] index=integers indices=[None,places] "
     "size=[n,m] "
     "shape=[m,n] tensors=[x,y] condition=truths mask=truths value=0.5 fill_value=3 min=-0.5 "
     "max=0.5 p=0.5 "
     "eps=0.01 momentum=0.1 train=False training=False cudnn_enabled=False use_input_stats=True "
     "half_to_float=False stable=True align_corners=False scale_factors=None assert_msg='a' "
     "kernel_size=[2] "
     "low=1 high=9 std=2 n=n m=m s=n k=1 start=1 length=1 step=2 threshold=0.1 dtype=float64 "
     "shifts=[3] "
     "mat1=y mat2=square mat=square vec=line vec2=line tensor=line batch1=stack batch2=squares "
     "source=0 "
     "destination=1 dim0=0 dim1=1 axis0=0 axis1=1 dimension=1 normalized_shape=[m] "
     "rounding_mode='floor' "
     "repeats=[2,3] pad=[1,2] filename=FILE data=png num_samples=1 v=x g=one"},
    {"*1d*", "self=image1 input=image1 weight=filter1 output_size=[n+3] padding=[1,1]"},
    {"*2d* *group_norm *batch_norm* *instance_norm *.convolution",
     "self=image2 input=image2 output_size=[m+3,7] num_groups=2 group=2 N=2 C=4 HxW=n*m"},
    {"*3d*", "self=image3 input=image3 output_size=[2,m+3,7]"},
    {"*pad2d", "padding=[1,0,0,1]"},
    {"*pad3d", "padding=[1,0,0,1,1,1]"},
    {"*conv*2d* *.convolution", "weight=filter2"},
    {"*conv*3d*", "weight=filter3"},
    {"*conv* *pool*", "padding=[1]"},
    {"*conv*", "bias=four stride=[2] dilation=[1] transposed=False output_padding=[0] groups=1"},
    {"*conv*.padding", "padding='same' stride=[1]"},
    {"*.instance_norm", "running_mean=None running_var=None"},
    {"*.no_stats", "training=True"},
    {"*layer_norm *rms_norm *.prelu *.lerp*", "weight=line bias=line"},
    {"*.linear", "weight=square bias=line"},
    {"*.embedding", "weight=square indices=integers"},
    {"*.matmul", "other=square"},
    {"*mm", "mat2=square"},
    {"*.bmm *.baddbmm", "self=stack mat2=squares"},
    {"*.addmv *.dot *.outer", "self=line"},
    {"*attention", "query=image2 key=image2 value=image2 attn_bias=None compute_log_sumexp=False"},
    {"*bitwise* *.__* *unique*", "self=integers other=places"},
    {"*.item *_scalar_dense *.is_nonzero *._assert_async*", "self=one"},
    {"*._assert_scalar", "self=n>=0"},
    {"*.sym_constrain*", "size=n"},
    {"*.arange*", "end=n+2"},
    {"*.clamp *.clip", "min=-0.5 max=y"},
    {"*.glu *.chunk *.split* *.unbind* *.unflatten*",
     "self=image1 dim=1 chunks=2 split_size=2 split_sizes=[1,3] sizes=[2,2]"},
    {"*.permute", "dims=[1,0]"},
    {"*.unfold *.nonzero_static", "size=2"},
    {"*.masked_scatter", "source=y"},
    {"*.as_strided", "self=stored size=[2,2] stride=[1,2]"},
    {"*.select*", "index=0 src=column"},
    {"*.index_select *.index_copy *.index_fill*", "index=places source=y"},
    {"*.index_put", "values=y"},
    {"*.pixel_*", "self=even upscale_factor=2 downscale_factor=2"},
    {"*.repeat_interleave*", "repeats=places"},
    {"*.repeat_interleave.self_*", "dim=1"},
    {"*.repeat_interleave.self_int", "repeats=2"},
    {"*.bincount", "self=places"},
    {"*.bernoulli *.multinomial", "self=chances"},
    {"*.norm.*", "p=3 keepdim=True"},
    {"*.gcd *.lcm *.one_hot *.isin*",
     "self=integers other=places elements=integers element=1 test_elements=places test_element=1"},
    {"*.heaviside *.round.* *.kl_div *_loss *.binary_cross*", "values=y decimals=1 target=y"},
    {"*.binary_cross*", "self=chances target=chances"},
    {"*.nll_loss* *.cross_entropy*", "target=classes"},
    {"*.linalg_diagonal *.diagonal_scatter", "A=x src=middle"},
    {"*.einsum", "equation='ij,kj->ki'"},
    {"*.tensordot", "dims_self=[1] dims_other=[1]"},
    {"*.bilinear", "input1=x input2=y weight=cube"},
    {"*._trilinear", "i1=x i2=cube i3=y expand1=[1,3] expand2=[0] expand3=[1,2] sumdim=[2,3]"},
    {"*dist* *.cosine_similarity", "x1=x x2=y p=2 compute_mode=1"},
    {"*.linalg_matrix_norm *.linalg_norm.*", "ord=1"},
    {"*ord_str *.str_ord", "ord='fro'"},
    {"*renorm", "p=2 maxnorm=1 indices=places self=square max_norm=1 norm_type=2"},
    {"*.scatter* *.index_add *.index_reduce", "reduce='prod' source=y"},
    {"*.index_add *.index_reduce", "index=places"},
    {"*embedding_bag*", "weight=square indices=places offsets=starts"},
    {"*.put *.take_along_dim", "source=y indices=integers"},
    {"*quantile*", "q=0.3 dim=1"},
    {"*.searchsorted* *.bucketize*", "sorted_sequence=rising boundaries=rising"},
    {"*space* *_window*", "end=3 steps=n window_length=n periodic=False"},
    {"*trapz* *trapezoid* *.linalg_vecdot", "y=y x=x"},
    {"*.gradient*", "spacing=2"},
    {"*.im2col *.col2im",
     "self=image2 kernel_size=[2,2] dilation=[1,1] padding=[1,1] stride=[1,1]"},
    {"*.col2im", "self=patches output_size=[n,m]"},
    {"*unpool*", "indices=pixels2 stride=[2]"},
    {"*unpool3d", "indices=pixels3"},
    {"*.grid_sampler*", "input=image2 grid=grid2 interpolation_mode=0 padding_mode=2"},
    {"*.grid_sampler_3d", "input=image3 grid=grid3"},
    {"*.affine_grid*", "theta=theta size=[2,1,n,m]"},
    {"*.roi_align", "input=image2 rois=regions spatial_scale=4.0 pooled_height=2 pooled_width=3 "
                    "sampling_ratio=0 aligned=False"},
    {"*.lstm* *.gru* *.rnn_*",
     "input=sequence hx=states params=[block,block] has_biases=False num_layers=1 dropout=0 "
     "bidirectional=False batch_first=False w_ih=block w_hh=block data=steps "
     "batch_sizes=step_sizes"},
    {"*_cell", "input=hidden hx=hidden"},
    {"*.gru*", "params=[gates3,gates3] w_ih=gates3 w_hh=gates3"},
    {"*.lstm*", "hx=[states,states] params=[gates4,gates4] w_ih=gates4 w_hh=gates4"},
    {"*.lstm_cell", "hx=[hidden,hidden]"},
    {"*_for_cpu", "query=image2 key=image2 value=image2"},
    {"*multi_head* *encoder_layer*",
     "query=sequence key=sequence value=sequence src=sequence embed_dim=4 num_head=2 num_heads=2 "
     "qkv_weight=gates3 qkv_bias=twelve proj_weight=block proj_bias=four use_gelu=True "
     "norm_first=False norm_weight_1=four norm_bias_1=four norm_weight_2=four norm_bias_2=four "
     "ffn_weight_1=block ffn_bias_1=four ffn_weight_2=block ffn_bias_2=four"},
    {"*.meshgrid* *.cartesian_prod", "tensors=[line,four] indexing='xy'"},
    {"*.linalg_multi_dot", "tensors=[x,square]"},
    {"*.combinations *.vdot *.ger", "self=line other=line"},
    {"*.addr", "self=square vec1=line"},
    {"*.linalg_matmul", "other=square"},
    {"*cross", "self=triples other=triples dim=1"},
    {"*_indices", "row=n col=m"},
    {"*channel_shuffle *split.* *split_with* *_chunk",
     "self=image1 groups=2 split_size=2 split_sizes=[1,3] chunks=2 dim=1"},
    {"*.split.sizes", "split_size=[1,3]"},
    {"*.?split.* *.tensor_split.*", "self=filter2 sections=1 indices=[1,-1]"},
    {"*strided *.empty_permuted", "stride=[1,2] physical_layout=[1,0]"},
    {"*.as_strided_scatter", "size=[2] stride=[1] src=one"},
    {"*.sum_to_size", "size=[1,m]"},
    {"*_rms_norm", "weight=line"},
    {"*._unsafe_index_put", "values=y"},
    {"*quantize_* *_qparams*",
     "scale=0.25 zero_point=1 scales=scales zero_points=zeros axis=0 group_size=m quant_min=-8 "
     "quant_max=7 "
     "dtype=int8 block_size=[1,m] mapping_type='ASYMMETRIC' target_dtype=int8 input_dtype=int8"},
    {"torchao.*", "scale=scales zero_point=zeros"},
    {"torchao.quantize*", "output_dtype=int8"},
    {"*dequantize_*", "input=bytes"},
    {"*int8pack_mm", "mat2=bytes scales=scales"},
    {"*conj* *.real *.imag *.view_as_real *H *.adjoint", "self=waves"},
    {"*.complex *.polar *.view_as_complex", "real=x imag=y abs=x angle=y self=pairs"},
    {"*.fft_fft* *.fft_ifft* *irfft* *.fft_hfft* *_c2?", "self=waves"},
    {"*._fft_*", "dim=[1] normalization=1 forward=True onesided=True last_dim_size=2*m"},
    {"*stft*", "self=signal n_fft=4"},
    {"*.istft", "self=spectra"},
    {"*lu_* *_lu *det *solve* *inv *inv_ex *inverse *cholesky* *eig* *.linalg_cond* *matrix_[ep]*",
     "A=definite self=definite LU=definite LU_data=definite input2=definite B=square pivots=pivots "
     "LU_pivots=pivots upper=False n=3"},
    {"*svd* *qr* *.linalg_lstsq *.linalg_matrix_rank* *.linalg_pinv* *householder*",
     "A=tall self=tall input=tall b=tall input2=line tau=line input3=tall tol=0.1 rcond=0.1"},
    {"*.linalg_cond.p_str", "p='nuc'"},
    {"*nuclear_norm.dim", "dim=[1,0]"},
    {"*_check_errors", "info=failures api_name='inv' is_matrix=False"},
    {"*gamma* *.special_psi *_zeta* *_ndtri", "self=chances other=chances n=2 p=1"},
    {"*_zeta*", "self=3"},
    {"tgexport_text.*", "text=letters ids=classes tables=tables"},
    {"*.nms*", "dets=boxes scores=scores iou_threshold=0.1"},
    {"image.encode* image.write_*", "data=picture input=picture"},
    {"image.write_file", "data=png"},
    {"image.decode_jpeg", "data=jpeg"},
};

/* Takes the next word of a list, or gives NULL. */
static const char *next_word(tg_arena *arena, const char **list, const char *separators)
{
    *list += strspn(*list, separators);
    size_t length = strcspn(*list, separators);
    *list += length;
    return length ? tg_string(arena, *list - length, length) : NULL;
}

static bool matches(tg_arena *arena, const char *patterns, const char *name)
{
    for (const char *pattern; (pattern = next_word(arena, &patterns, " "));)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

/* `parameter` is as in a schema. NULL if it is to be left out. */
static const char *argument_for(tg_arena *arena, const char *op, const char *parameter)
{
    const char *found = NULL,
               *start = tg_format(arena, "%.*s=", (int)strcspn(parameter, "="), parameter);
    for (size_t i = strchr(parameter, '=') != NULL; i < TG_COUNT(choices); i++) {
        const char *list = matches(arena, choices[i][0], op) ? choices[i][1] : "";
        for (const char *choice; (choice = next_word(arena, &list, " "));)
            found = tg_starts_with(choice, start) ? choice : found;
    }
    return found;
}

const char *tg_schema_name(tg_arena *arena, const char *schema)
{
    return tg_string(arena, schema, strcspn(schema, "|("));
}

static const char *call_of(tg_arena *arena, const char *schema, const char *file)
{
    const char *op = tg_schema_name(arena, schema), *parameters = strchr(schema, '(');
    tg_text arguments = {.arena = arena};
    for (const char *parameter; (parameter = next_word(arena, &parameters, "(, )"));) {
        const char *argument = argument_for(arena, op, parameter);
        if (argument && tg_ends_with(argument, "=FILE"))
            argument = tg_format(arena, "filename=%s", file);
        if (argument) /* what an op writes to, or takes a view of, goes by its position */
            tg_text_printf(&arguments, arguments.length ? ", %s" : "%s",
                           arguments.length ? argument : strchr(argument, '=') + 1);
    }
    bool has_overload = strchr(op, '.') != strrchr(op, '.');
    return tg_format(arena, "%s%s(%s)", op, has_overload ? "" : ".default",
                     tg_text_string(&arguments));
}

static bool uses(const char *text, const char *name)
{
    for (const char *at = text; (at = strstr(at, name)); at++)
        if (at > text && strchr("=[(, ", at[-1]) && strchr(",])", at[strlen(name)]))
            return true;
    return false;
}

static const char *with_definitions(tg_arena *arena, const char *text)
{
    for (size_t i = TG_COUNT(definitions); i--;) {
        const char *line = definitions[i];
        if (tg_starts_with(line, "input ") || tg_starts_with(line, "weight "))
            next_word(arena, &line, " ");
        if (uses(text, next_word(arena, &line, ": ")))
            text = tg_format(arena, "%s\n%s", definitions[i], text);
    }
    return tg_format(
        arena, "tg 1\ntraced_by \"opcheck\"\ndim n = 5\ndim m = 6\ninput x: float32[n, m]\n%s",
        text);
}

/* With `count` results, of which the first `returned` are outputs. */
static tg_trace *try_sample(tg_arena *arena, const char *folder, const char *call,
                            const char *before, int count, int returned, tg_error *error)
{

    tg_text text = {.arena = arena};
    tg_text_printf(&text, "%s", before);
    for (int i = 0; i < count; i++)
        tg_text_printf(&text, "r%d%s", i, i + 1 < count ? ", " : " = ");
    tg_text_printf(&text, "%s\n", call);
    for (int i = 0; i < returned; i++)
        tg_text_printf(&text, "output r%d\n", i);
    const char *whole = with_definitions(arena, text.data);
    tg_trace *trace = tg_text_read(arena, (tg_bytes){whole, strlen(whole)},
                                   tg_format(arena, "%s/sample.tg", folder), error);
    if (!trace)
        return NULL;
    tg_derivation *d = tg_derivation_new(arena, trace, &trace->dynamics);
    return tg_derive(d, error) && tg_check_computable(d->graph, error) ? trace : NULL;
}

tg_trace *tg_sample_of(tg_arena *arena, const char *schema, const char *folder, tg_error *error)
{
    static const int counts[][2] = {{1, 1}, {2, 2}, {3, 3}, {4, 4}, {2, 1}, {3, 1}, {0, 0}};
    const char *file = tg_text_quote(arena, tg_format(arena, "%s/sample.png", folder)),
               *call = call_of(arena, schema, file);
    const char *before = tg_starts_with(schema, "image.read_")
                             ? tg_format(arena, "write_png(picture, %s)\n", file)
                             : "";
    if (uses(call, "stored") &&
        !tg_npy_write(arena, tg_format(arena, "%s/stored.npy", folder),
                      &(tg_array){NULL, 2, 32, 1, (int64_t[]){4}, (float[]){1, 2, 3, 4}}, error))
        return NULL;
    for (size_t i = 0;; i++) {
        tg_error problem = {.message.arena = arena};
        bool is_last = i == TG_COUNT(counts) - 1;
        tg_trace *trace = try_sample(arena, folder, call, before, counts[i][0], counts[i][1],
                                     is_last ? error : &problem);
        if (trace || is_last)
            return trace;
    }
}

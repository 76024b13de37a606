# Builds what goes into every model, as runtime.o, extras.a and codecs.a in $(SHIPPED), for the machine
# that $(CC) compiles for. The project's Makefile includes this, and so does that of --emit-source.

SHIPPED ?= build/shipped
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -Iruntime -fsigned-char -ffp-contract=off -fno-math-errno
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden -MMD -MP

ISAS_x86_64 := generic avx2 avx512
ISAS_aarch64 := neon
ISAS := $(ISAS_$(MACHINE))
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_FLAGS_avx512 := -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma

# The engines are compiled once, each with the flags of its own instructions.
ENGINES_x86_64 := engines/amx engines/avx512_bf16 $(addprefix dots/,portable avx2 avx_vnni avx512 avx512_vnni amx)
ENGINES_aarch64 := dots/portable dots/sdot
ENGINE_FLAGS_amx := -mamx-tile -mamx-bf16 -mamx-int8
ENGINE_FLAGS_avx2 := $(ISA_FLAGS_avx2)
ENGINE_FLAGS_avx_vnni := $(ISA_FLAGS_avx2)
ENGINE_FLAGS_avx512 := $(ISA_FLAGS_avx512)
ENGINE_FLAGS_avx512_vnni := $(ISA_FLAGS_avx512) -mavx512vnni
ENGINE_FLAGS_avx512_bf16 := -mavx512f -mavx512bf16
ENGINE_FLAGS_sdot := -march=armv8.2-a+dotprod
ENGINE_FLAGS = $(ENGINE_FLAGS_$(basename $(@F)))
$(if $(ISAS),,$(error $(CC) must be a C compiler for x86-64 or aarch64))

# The files in and below the folders $(1) that fit the patterns $(2).
files_in = $(sort $(foreach path,$(wildcard $(1:=/*)),$(filter $(2),$(path)) $(call files_in,$(path),$(2))))

ABI := runtime/instance/abi.c
KERNELS := $(sort $(wildcard $(addprefix runtime/kernels/,*.c loops/*.c products/*.c vector/*.c))) # for each of ISAS
REALS := $(sort $(wildcard runtime/kernels/reals/*.c)) # and for float32 and float64
ENGINES := $(ENGINES_$(MACHINE):%=runtime/kernels/products/%.c)
RUNTIME := $(filter-out $(ABI),$(sort $(wildcard runtime/instance/*.c runtime/kernels/portable/*.c))) \
           runtime/instance/machines/$(MACHINE).c
TRANSFORMS := $(addprefix runtime/extras/fourier/,passes.c transform.c) # as REALS are
FACTORS := $(filter-out %/matrices.c,$(sort $(wildcard runtime/extras/matrices/*.c))) # for each of ISAS, real and complex
TEXT := $(call files_in,runtime/extras/text,%.c)
CODECS := $(call files_in,runtime/codecs,%.c)

# In each of these, $(1) is a folder of objects.
objects = $(patsubst %.c,$(1)/%.o,$(2))
kernel_objects = $(call objects,$(1),$(KERNELS) $(REALS)) $(REALS:%.c=$(1)/%.doubles.o)
runtime_objects = $(call objects,$(1),$(RUNTIME) $(ENGINES)) \
                  $(foreach isa,$(ISAS),$(call kernel_objects,$(1)/$(isa)))
define compile_rule
$(1)/%.o: %.c runtime/runtime.mk
	@mkdir -p $$(@D)
	$$(COMPILE) $(2) $$(LAST_FLAGS) -c $$< -o $$@
$(1)/%.doubles.o: %.c runtime/runtime.mk
	@mkdir -p $$(@D)
	$$(COMPILE) $(2) $$(LAST_FLAGS) -DTG_DOUBLES -c $$< -o $$@
$(1)/%.complex.o: %.c runtime/runtime.mk
	@mkdir -p $$(@D)
	$$(COMPILE) $(2) $$(LAST_FLAGS) -DTG_COMPLEX -c $$< -o $$@
endef
define compile_rules
$(eval $(call compile_rule,$(1),$(2)))
$(foreach isa,$(ISAS),$(eval $(call compile_rule,$(1)/$(isa),$(2) -DTG_ISA=$(isa) $(ISA_FLAGS_$(isa)))))
$(eval $(call objects,$(1),$(ENGINES)): private LAST_FLAGS = $$(ENGINE_FLAGS))
endef

# With a section for each function, an export can leave out those that its model never calls.
$(call compile_rules,$(SHIPPED),-O2 -ffunction-sections -fdata-sections)
$(foreach file,folds typed,$(ISAS:%=$(SHIPPED)/%/runtime/kernels/vector/$(file).o)): private LAST_FLAGS := -O3
# Loading two numbers as one, just after they were stored apart, waits for all the stores before.
$(foreach isa,$(filter-out generic,$(ISAS)),$(SHIPPED)/$(isa)/runtime/kernels/loops/%.o): private LAST_FLAGS := -fno-tree-slp-vectorize
# Every package has these, and few CPUs run them.
$(SHIPPED)/generic/%.o: private LAST_FLAGS := -Os -fno-asynchronous-unwind-tables
$(SHIPPED)/runtime/instance/%.o: private LAST_FLAGS := -Os

EXTRAS := $(addprefix $(SHIPPED)/,fourier.o matrices.o text.o)
$(SHIPPED)/runtime.o: $(call runtime_objects,$(SHIPPED)) $(call objects,$(SHIPPED),$(ABI))
$(SHIPPED)/fourier.o: $(SHIPPED)/runtime/extras/fourier/fourier.o \
    $(foreach isa,$(ISAS),$(foreach end,.o .doubles.o,$(TRANSFORMS:%.c=$(SHIPPED)/$(isa)/%$(end))))
$(SHIPPED)/matrices.o: $(SHIPPED)/runtime/extras/matrices/matrices.o \
    $(foreach isa,$(ISAS),$(foreach end,.o .complex.o,$(FACTORS:%.c=$(SHIPPED)/$(isa)/%$(end))))
$(foreach isa,$(filter-out generic,$(ISAS)),$(SHIPPED)/$(isa)/runtime/extras/matrices/%.o): private LAST_FLAGS := -O3
$(SHIPPED)/text.o: $(call objects,$(SHIPPED),$(TEXT))
$(SHIPPED)/runtime.o: private LAST_FLAGS := -Wl,--unique,--unique=.rodata
$(SHIPPED)/runtime.o $(EXTRAS):
	$(CC) -r -nostdlib -Wl,--build-id=none $(LAST_FLAGS) $^ -o $@
	$(OBJCOPY) --localize-hidden $@

# libtcc leaves a text relocation for a call to a hidden function of another object.
$(SHIPPED)/runtime/codecs/%.o: private LAST_FLAGS := -fvisibility=default
$(SHIPPED)/codecs.a: $(call objects,$(SHIPPED),$(CODECS))
$(SHIPPED)/extras.a: $(EXTRAS)
$(SHIPPED)/codecs.a $(SHIPPED)/extras.a:
	rm -f $@
	$(AR) rcsD $@ $^

// SPDX-License-Identifier: BSD-2-Clause
/* Property tests on generated code objects. The end-to-end tests use the compiler's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <elf.h>
#include <msgpack.h>

#include "inspect/gpu/header.h"
#include "inspect/gpu/metadata.h"
#include "unit.h"

#define KERNELS_MAX 12
#define CODE_SLOT 256
#define NAME_SIZE 16
#define GFX90A_XNACK_OFF 0x23f

static const char *const metric_keys[METRIC_COUNT] = {
	".vgpr_count",
	".sgpr_count",
	".vgpr_spill_count",
	".sgpr_spill_count",
	".group_segment_fixed_size",
	".private_segment_fixed_size",
	".agpr_count",
};

/* Loaded whole, at 0. */
struct object {
	Elf64_Ehdr header;
	Elf64_Phdr segments[3];
	Elf64_Dyn dynamic[5];
	uint32_t hash[4];
	Elf64_Sym symbols[2 * KERNELS_MAX + 1];
	char names[2 * KERNELS_MAX + 1][NAME_SIZE];
	int64_t descriptors[KERNELS_MAX][KERNEL_DESCRIPTOR_SIZE / sizeof(int64_t)];
	uint8_t code[KERNELS_MAX][CODE_SLOT];
	Elf64_Nhdr note;
	char owner[8], metadata[4096];
};

struct sample {
	struct object object;
	size_t count;
	uint64_t sizes[KERNELS_MAX];
	int64_t metrics[KERNELS_MAX][METRIC_COUNT];
};

static void pack_text(msgpack_packer *packer, const char *text)
{
	msgpack_pack_str_with_body(packer, text, strlen(text));
}

static void pack_metadata(struct sample *sample)
{
	msgpack_sbuffer packed = {};
	msgpack_packer packer = { &packed, msgpack_sbuffer_write };

	msgpack_pack_map(&packer, 1);
	pack_text(&packer, "amdhsa.kernels");
	msgpack_pack_array(&packer, sample->count);
	for (size_t i = sample->count; i--;) {
		msgpack_pack_map(&packer, METRIC_COUNT + 1);
		for (int metric = 0; metric < METRIC_COUNT; metric++) {
			sample->metrics[i][metric] =
				pick(8) ? random() >> pick(31) : METRIC_UNKNOWN;
			pack_text(&packer,
				  sample->metrics[i][metric] < 0 ? ".other" : metric_keys[metric]);
			msgpack_pack_int64(&packer, sample->metrics[i][metric]);
		}
		pack_text(&packer, ".symbol");
		pack_text(&packer, sample->object.names[2 * i + 2]);
	}
	sample->object.note = (Elf64_Nhdr){ sizeof("AMDGPU"), packed.size, 32 };
	copy_string(sample->object.owner, "AMDGPU");
	memcpy(sample->object.metadata, packed.data, packed.size);
	msgpack_sbuffer_destroy(&packed);
}

#define AT(member) offsetof(struct object, member)

static void add_symbol(struct object *object, size_t index, const char *suffix, int type,
		       uint64_t address, uint64_t size)
{
	snprintf(object->names[index], NAME_SIZE, "_Z2k%cv%s", (int)('a' + (index - 1) / 2),
		 suffix);
	object->symbols[index] = (Elf64_Sym){
		index * NAME_SIZE, ELF64_ST_INFO(STB_GLOBAL, type), 0, 1, address, size
	};
}

static Elf64_Phdr segment(uint32_t type, uint64_t start, uint64_t size)
{
	return (Elf64_Phdr){ type, PF_R | PF_X, start, start, start, size, size, 4 };
}

static void generate(struct sample *sample)
{
	struct object *object = &sample->object;

	*sample = (struct sample){ .count = pick(KERNELS_MAX + 1) };
	for (size_t i = 0; i < sample->count; i++) {
		uint64_t code = AT(code[i]), descriptor = AT(descriptors[i]);

		sample->sizes[i] = 4 + 4 * pick(CODE_SLOT / 4);
		object->descriptors[i][2] = (int64_t)(code - descriptor);
		add_symbol(object, 2 * i + 1, "", STT_FUNC, code, sample->sizes[i]);
		add_symbol(object, 2 * i + 2, ".kd", STT_OBJECT, descriptor,
			   KERNEL_DESCRIPTOR_SIZE);
	}
	pack_metadata(sample);
	object->header =
		(Elf64_Ehdr){ { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, 64, 2 },
			      ET_DYN,
			      EM_AMDGPU,
			      EV_CURRENT,
			      .e_phoff = AT(segments),
			      .e_flags = GFX90A_XNACK_OFF,
			      .e_ehsize = sizeof(Elf64_Ehdr),
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = 3 };
	object->segments[0] = segment(PT_LOAD, 0, sizeof(*object));
	object->segments[1] = segment(PT_DYNAMIC, AT(dynamic), sizeof(object->dynamic));
	object->segments[2] = segment(PT_NOTE, AT(note),
				      AT(metadata) - AT(note) + roundup(object->note.n_descsz, 4));
	object->dynamic[0] = (Elf64_Dyn){ DT_HASH, { AT(hash) } };
	object->dynamic[1] = (Elf64_Dyn){ DT_SYMTAB, { AT(symbols) } };
	object->dynamic[2] = (Elf64_Dyn){ DT_STRTAB, { AT(names) } };
	object->dynamic[3] = (Elf64_Dyn){ DT_STRSZ, { sizeof(object->names) } };
	object->hash[1] = 2 * sample->count + 1;
}

static int describe(const void *bytes, size_t size, struct code_object *result)
{
	static const struct code_summary nothing;
	__auto_close int fd = file_of(bytes, size);
	struct buf answer = {};
	int err = ask_here(inspect_code_object, NULL, 0, fd, -1, &answer);

	*result = (struct code_object){ .summary = &nothing };
	if (!err)
		assert_int_equal(code_object_adopt(result, &answer), 0);
	return err;
}

static void what_goes_in_comes_out(void **state __maybe_unused)
{
	static struct sample sample;
	struct code_object result;

	srandom(2);
	for (int round = 0; round < 500; round++) {
		generate(&sample);
		assert_int_equal(describe(&sample.object, sizeof(sample.object), &result), 0);
		assert_false(result.summary->is_damaged);
		assert_string_equal(result.summary->header.target, "gfx90a:xnack-");
		assert_int_equal(result.summary->header.version, 4);
		assert_int_equal(result.summary->header.size, sizeof(sample.object));
		assert_int_equal(result.summary->function_count, sample.count);
		for (size_t i = 0; i < sample.count; i++) {
			const struct code_function *kernel =
				code_function_at(&result, AT(code[i]) + pick(sample.sizes[i]));
			__auto_free char *name = xformat("k%c()", (int)('a' + i));

			assert_string_equal(result.strings + kernel->name, name);
			assert_int_equal(kernel->size, sample.sizes[i]);
			assert_int_equal(kernel->descriptor, AT(descriptors[i]));
			assert_memory_equal(kernel->metrics, sample.metrics[i],
					    sizeof(kernel->metrics));
		}
		code_object_free(&result);
	}
}

static void damage_never_leads_outside_the_file(void **state __maybe_unused)
{
	static struct sample sample;
	struct code_object result;
	size_t noticed = 0;

	srandom(3);
	for (int round = 0; round < 5000; round++) {
		size_t size = pick(8) ? sizeof(sample.object) : pick(sizeof(sample.object));

		generate(&sample);
		for (size_t flips = 1 + pick(8); flips; flips--)
			((uint8_t *)&sample.object)[pick(AT(code))] = pick(2) ? 0xff : pick(256);
		if (describe(&sample.object, size, &result))
			continue;
		noticed += result.summary->is_damaged;
		for (size_t i = 0; i < result.summary->function_count; i++) {
			assert_true(result.functions[i].file_offset <= size);
			assert_true(result.functions[i].size <=
				    size - result.functions[i].file_offset);
		}
		code_object_free(&result);
	}
	assert_true(noticed > 0);
}

static void count_kernel(const char *descriptor __maybe_unused,
			 const int64_t metrics[METRIC_COUNT] __maybe_unused, void *count)
{
	++*(size_t *)count;
}

static void metadata_that_is_cut_short_is_noticed(void **state __maybe_unused)
{
	static struct sample sample;

	srandom(4);
	for (int round = 0; round < 2000; round++) {
		size_t kernels = 0, size;
		struct metadata_visitor visitor = { count_kernel, .context = &kernels };
		__auto_free void *copy = NULL;

		generate(&sample);
		size = pick(2) ? sample.object.note.n_descsz : pick(sample.object.note.n_descsz);
		copy = xcopy(sample.object.metadata, size);
		metadata_read(copy, size, &visitor);
		assert_int_equal(visitor.is_damaged, size < sample.object.note.n_descsz);
		assert_int_equal(kernels, visitor.is_damaged ? 0 : sample.count);
	}
}

static void a_bundle_lists_its_targets_however_it_is_cut(void **state __maybe_unused)
{
	static const char *const ids[] = { "host-x86_64-unknown-linux",
					   "hipv4-amdgcn-amd-amdhsa--gfx906",
					   "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+" };
	static const char all[] = "gfx906 gfx90a:xnack+";
	struct code_header header;
	struct buf bundle = {};

	buf_puts(&bundle, "__CLANG_OFFLOAD_BUNDLE__");
	buf_put(&bundle, &(uint64_t){ ARRAY_SIZE(ids) }, sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		buf_put(&bundle, (uint64_t[]){ 4096, 0, strlen(ids[i]) }, 3 * sizeof(uint64_t));
		buf_puts(&bundle, ids[i]);
	}
	for (size_t size = 0; size <= bundle.size; size++) {
		__auto_free void *copy = xcopy(bundle.data, size);

		header_identify(copy, size, &header);
		assert_true(starts_with(all, header.bundle_targets));
	}
	assert_int_equal(header.format, CODE_BUNDLE);
	assert_string_equal(header.bundle_targets, all);
	buf_free(&bundle);
}

static void a_forged_answer_is_refused(void **state __maybe_unused)
{
	struct code_summary summary = { .function_count = 1, .strings_size = 1 };
	struct code_object result;
	struct buf answer = {};

	buf_put(&answer, &summary, sizeof(summary));
	buf_put(&answer, &(struct code_function){ .name = 1 }, sizeof(struct code_function));
	buf_putc(&answer, '\0');
	assert_int_equal(code_object_adopt(&result, &answer), -EPROTO);
	summary.function_count = 1ULL << 61;
	buf_put(&answer, &summary, sizeof(summary));
	buf_putc(&answer, '\0');
	assert_int_equal(code_object_adopt(&result, &answer), -EPROTO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_goes_in_comes_out),
		cmocka_unit_test(damage_never_leads_outside_the_file),
		cmocka_unit_test(metadata_that_is_cut_short_is_noticed),
		cmocka_unit_test(a_bundle_lists_its_targets_however_it_is_cut),
		cmocka_unit_test(a_forged_answer_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

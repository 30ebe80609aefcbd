// SPDX-License-Identifier: BSD-2-Clause
/* Says what is wrong with a code object that was refused, and what to do about it. */
#include "runtime/hsa/hsa.h"

enum {
	INCOMPATIBLE_ARGUMENTS = 0x100d,
	INVALID_CODE_OBJECT = 0x1010,
	INVALID_ISA_NAME = 0x1017,
};

#define GENERIC "-generic"

static int processor_length(const char *target)
{
	return (int)strcspn(target, ": ");
}

/* A generic target is taken to serve its whole generation, which a few GPUs stand apart from. */
static bool has_processor(const char *target, const char *gpu)
{
	int length = processor_length(target), generation = (int)strcspn(target, "-");

	if (memmem(target, length, GENERIC, strlen(GENERIC)))
		return processor_length(gpu) == generation + 2 && !strncmp(target, gpu, generation);
	return length == processor_length(gpu) && !strncmp(target, gpu, length);
}

/* The first of @targets that is for the GPU's processor, whatever its settings, or NULL. */
static const char *find_processor(const char *targets, const char *gpu)
{
	for (const char *target = targets; *target; target += strspn(target, " ")) {
		if (has_processor(target, gpu))
			return target;
		target += strcspn(target, " ");
	}
	return NULL;
}

bool hsa_targets_serve(const char *targets, const char *gpu_target)
{
	return find_processor(targets, gpu_target);
}

/* '+', '-', or 0 where either will do. */
static int xnack_of(const char *target)
{
	const char *feature = memmem(target, strcspn(target, " "), "xnack", strlen("xnack"));

	return feature ? feature[strlen("xnack")] : 0;
}

static void advise_override(struct buf *why, const char *targets, const struct gpu *gpu)
{
	buf_printf(why, "HSA_OVERRIDE_GFX_VERSION=%s makes it pass for %.*s. ", gpu->override,
		   processor_length(gpu->target), gpu->target);
	if (!*gpu->true_target)
		buf_puts(why, "Unset that if the code is for the real GPU, or else rebuild it");
	else if (find_processor(targets, gpu->true_target))
		buf_puts(why, "Unset that, as the code is for the real GPU.");
	else
		buf_printf(why, "Unset that and rebuild it with --offload-arch=%s, or rebuild it",
			   gpu->true_target);
	if (why->data[why->size - 1] != '.')
		buf_printf(why, " with --offload-arch=%.*s.", processor_length(gpu->target),
			   gpu->target);
}

void hsa_advise_target(struct buf *why, const char *targets, const struct gpu *gpu,
		       const char *gpu_target)
{
	const char *near = find_processor(targets, gpu_target);

	if (!*gpu_target)
		buf_puts(why, "Rebuild it with the --offload-arch that rocminfo shows.");
	else if (!near && gpu && *gpu->override)
		advise_override(why, targets, gpu);
	else if (!near)
		buf_printf(why, "Rebuild it with --offload-arch=%.*s.",
			   processor_length(gpu_target), gpu_target);
	else if (xnack_of(near) && xnack_of(gpu_target) && xnack_of(near) != xnack_of(gpu_target))
		buf_printf(why, "Set HSA_XNACK=%d, or rebuild it with --offload-arch=%s.",
			   xnack_of(near) == '+', gpu_target);
	else
		buf_printf(why, "Rebuild it with --offload-arch=%s, and check that it is whole.",
			   gpu_target);
}

static void explain_mismatch(struct buf *why, const struct code_header *header,
			     const struct gpu *gpu, const char *gpu_target)
{
	__auto_free char *name = gpu ? hsa_name_gpu(gpu) : NULL;
	const char *target = header->target;

	buf_printf(why, "The code object was built for %s", *target ? target : "an unknown target");
	if (!strstr(target, "xnack"))
		buf_puts(why, header->version < 4 ? " (xnack off)" : " (any xnack setting)");
	if (*gpu_target)
		buf_printf(why, ", but %s needs %s. ", name ?: "the GPU", gpu_target);
	else
		buf_puts(why, ", which this GPU is not. ");
	hsa_advise_target(why, target, gpu, gpu_target);
}

static void explain_linked(const struct hit *hit, const struct code_header *header,
			   const struct gpu *gpu, struct buf *why)
{
	const struct hsa_load_record *load = (const void *)hit->record;
	uint32_t newest = ((const struct hsa_notes *)hit->plan->notes)->newest_version;
	bool is_foreign = *load->gpu_target && *header->target &&
			  !find_processor(header->target, load->gpu_target);

	if (load->call.status == INCOMPATIBLE_ARGUMENTS ||
	    (is_foreign && header->version <= newest))
		explain_mismatch(why, header, gpu, load->gpu_target);
	else if (header->version > newest)
		buf_printf(why,
			   "Code object version %u (built for %s) is too new for this runtime. "
			   "Rebuild it with -mcode-object-version=%u, or update ROCm.",
			   header->version, *header->target ? header->target : "an unknown target",
			   newest);
	else if (*header->target)
		buf_printf(why,
			   "The code object (version %u) was built for %s. Either this runtime "
			   "does not know that target, or the object is damaged.",
			   header->version, header->target);
	else
		buf_printf(why,
			   "The code object was built for an unknown target, number %#x. "
			   "Rebuild it for this GPU, or update ROCm.",
			   header->machine);
}

void hsa_explain_format(struct buf *why, const struct code_header *header)
{
	switch (header->format) {
	case CODE_NOT_ELF:
		buf_puts(why,
			 "The data is not an ELF file. Check the path, the offset and the size.");
		break;
	case CODE_HOST_ELF:
		buf_puts(
			why,
			"This ELF file is not for an AMD GPU. Load the code object inside it, which roc-obj extracts.");
		break;
	case CODE_UNLINKED:
		buf_puts(why,
			 "This is an unlinked (relocatable) object. Link it with ld.lld -shared.");
		break;
	case CODE_BUNDLE:
		buf_printf(
			why,
			"This is an offload bundle (of %s), not a code object. Unbundle it with clang-offload-bundler, or load it through HIP.",
			*header->bundle_targets ? header->bundle_targets : "no GPU code");
		break;
	case CODE_COMPRESSED_BUNDLE:
		buf_puts(
			why,
			"This is a compressed offload bundle, not a code object. Unbundle it with clang-offload-bundler, or load it through HIP.");
		break;
	default:
		break;
	}
}

bool hsa_read_header(const struct hit *hit, struct code_header *header)
{
	size_t size;
	const void *bytes = hit_blob(hit, BLOB_DATA, &size);
	__auto_close int fd = -1;

	if (!bytes && hsa_functions[hit->record->op].action == HIP_LOAD_FILE && hit_text(hit))
		fd = fs_open(&hit->process->fs, hit_text(hit));
	if (fd >= 0 && fs_is_foreign(&hit->process->fs))
		inspector_read_as(hit_inspector(hit), &hit->process->fs.rights);
	return (bytes || fd >= 0) && !code_header_read(hit_inspector(hit), fd, bytes, size, header);
}

static void add_target(struct value *fields, const char *key, const char *target)
{
	value_add_string(fields, key, *target ? target : NULL);
}

bool hsa_explain_load(const struct hit *hit, struct value *fields, struct buf *why)
{
	const struct hsa_load_record *load = (const void *)hit->record;
	uint8_t agent = hsa_shape_of(&hsa_functions[hit->record->op]).agent;
	const struct gpu *gpu =
		agent ? hsa_gpu_of_agent(hit->state, load->call.args[agent - 1]) : NULL;
	uint32_t status = load->call.status;
	struct code_header header;

	if (strstr(load->uri, "://") && strlen(load->uri) < sizeof(load->uri) - 1)
		value_add_string(fields, "uri", load->uri);
	hsa_add_gpu(fields, gpu);
	if ((status != INCOMPATIBLE_ARGUMENTS && status != INVALID_CODE_OBJECT &&
	     status != INVALID_ISA_NAME) ||
	    !hsa_read_header(hit, &header))
		return false;
	add_target(fields, "target", header.target);
	add_target(fields, "gpu_target", load->gpu_target);
	if (header.format == CODE_LINKED)
		explain_linked(hit, &header, gpu, why);
	else
		hsa_explain_format(why, &header);
	return true;
}

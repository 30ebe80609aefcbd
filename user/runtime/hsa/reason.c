// SPDX-License-Identifier: BSD-2-Clause
/* Says why a call failed, in words that a user can act on. */
#include "runtime/hsa/hsa.h"

enum {
	INVALID_ARGUMENT = 0x1001,
	INCOMPATIBLE_ARGUMENTS = 0x100d,
	INVALID_CODE_OBJECT = 0x1010,
	INVALID_ISA_NAME = 0x1017,
};

/* Every ROCr from 5.2 loads up to this version. */
#define VERSION_ALWAYS_LOADED 5

#define ERROR(name) "HSA_STATUS_ERROR_" #name

static const struct status {
	uint32_t value;
	const char *name, *reason;
} statuses[] = {
	{ 0, "HSA_STATUS_SUCCESS", NULL },
	{ HSA_INFO_BREAK, "HSA_STATUS_INFO_BREAK", NULL },
	{ 0x1000, "HSA_STATUS_ERROR", "The runtime, or a callback, gave no particular cause." },
	{ INVALID_ARGUMENT, ERROR(INVALID_ARGUMENT), "An argument is null or out of range." },
	{ 0x1002, ERROR(INVALID_QUEUE_CREATION), "The queue cannot be created." },
	{ 0x1003, ERROR(INVALID_ALLOCATION), "The allocation is not allowed." },
	{ 0x1004, ERROR(INVALID_AGENT), "The agent's handle is not valid." },
	{ 0x1005, ERROR(INVALID_REGION), "The memory region is not valid." },
	{ 0x1006, ERROR(INVALID_SIGNAL), "The signal is not valid." },
	{ 0x1007, ERROR(INVALID_QUEUE), "The queue is not valid." },
	{ 0x1008, ERROR(OUT_OF_RESOURCES), "The runtime ran out of host or GPU memory." },
	{ 0x1009, ERROR(INVALID_PACKET_FORMAT), "A packet is malformed." },
	{ 0x100a, ERROR(RESOURCE_FREE), "A resource could not be released." },
	{ 0x100b, ERROR(NOT_INITIALIZED), "It was called before hsa_init or after hsa_shut_down." },
	{ 0x100c, ERROR(REFCOUNT_OVERFLOW), "hsa_init was called too many times." },
	{ INCOMPATIBLE_ARGUMENTS, ERROR(INCOMPATIBLE_ARGUMENTS),
	  "The arguments do not fit together." },
	{ 0x100e, ERROR(INVALID_INDEX), "The index is out of range." },
	{ 0x100f, ERROR(INVALID_ISA), "The instruction set is not valid." },
	{ INVALID_CODE_OBJECT, ERROR(INVALID_CODE_OBJECT),
	  "The code object is empty or not valid." },
	{ 0x1011, ERROR(INVALID_EXECUTABLE), "The executable's handle is not valid." },
	{ 0x1012, ERROR(FROZEN_EXECUTABLE), "The executable is already frozen; create another." },
	{ 0x1013, ERROR(INVALID_SYMBOL_NAME), "No symbol has that name." },
	{ 0x1014, ERROR(VARIABLE_ALREADY_DEFINED),
	  "The executable already has one of the object's symbols; load it into another." },
	{ 0x1015, ERROR(VARIABLE_UNDEFINED),
	  "The object uses a symbol that nothing defines; link it in, or define it first." },
	{ 0x1016, ERROR(EXCEPTION), "A kernel raised a hardware exception." },
	{ INVALID_ISA_NAME, ERROR(INVALID_ISA_NAME), "The runtime does not know the target." },
	{ 0x1018, ERROR(INVALID_CODE_SYMBOL), "The code object's symbol is not valid." },
	{ 0x1019, ERROR(INVALID_EXECUTABLE_SYMBOL), "The executable's symbol is not valid." },
	{ 0x1020, ERROR(INVALID_FILE), "The descriptor is not that of a file that can be mapped." },
	{ 0x1021, ERROR(INVALID_CODE_OBJECT_READER), "The reader's handle is not valid." },
	{ 0x1022, ERROR(INVALID_CACHE), "The cache is not valid." },
	{ 0x1023, ERROR(INVALID_WAVEFRONT), "The wavefront is not valid." },
	{ 0x1024, ERROR(INVALID_SIGNAL_GROUP), "The signal group is not valid." },
	{ 0x1025, ERROR(INVALID_RUNTIME_STATE), "The runtime is not in a state to do that." },
	{ 0x1026, ERROR(FATAL), "The runtime has met an error that ends the process." },
};

static int processor_length(const char *target)
{
	return (int)strcspn(target, ":");
}

static bool has_opposite_setting(const char *target, const char *gpu, const char *feature)
{
	const char *wanted = strstr(target, feature), *actual = strstr(gpu, feature);

	return wanted && actual && wanted[strlen(feature)] != actual[strlen(feature)];
}

static void explain_mismatch(struct buf *why, const struct code_header *header, const char *gpu)
{
	const char *target = header->target;
	int length = processor_length(target);

	buf_printf(why, "The code object was built for %s", *target ? target : "an unknown target");
	if (!strstr(target, "xnack"))
		buf_puts(why, header->version < 4 ? " (xnack off)" : " (any xnack setting)");
	if (!*gpu)
		buf_puts(
			why,
			", which this GPU is not. Rebuild it with the --offload-arch that rocminfo shows.");
	else if (length != processor_length(gpu) || strncmp(target, gpu, length) != 0)
		buf_printf(why, ", but the GPU is %s. Rebuild it with --offload-arch=%.*s.", gpu,
			   processor_length(gpu), gpu);
	else if (has_opposite_setting(target, gpu, "xnack"))
		buf_printf(
			why,
			", but the GPU is %s. Set HSA_XNACK=%d, or rebuild it with --offload-arch=%s.",
			gpu, strstr(target, "xnack+") != NULL, gpu);
	else
		buf_printf(
			why,
			", and the GPU is %s. Rebuild it with --offload-arch=%s, and check the executable's profile.",
			gpu, gpu);
}

static void explain_linked(struct buf *why, const struct code_header *header, const char *gpu,
			   uint32_t status)
{
	bool is_foreign =
		*gpu && *header->target && strncmp(header->target, gpu, processor_length(gpu)) != 0;

	if (status == INCOMPATIBLE_ARGUMENTS ||
	    (is_foreign && header->version <= VERSION_ALWAYS_LOADED)) {
		explain_mismatch(why, header, gpu);
	} else if (header->version > VERSION_ALWAYS_LOADED) {
		buf_printf(
			why,
			"Code object version %u (built for %s) is too new for this runtime. Rebuild it with -mcode-object-version=%d, or update ROCm.",
			header->version, *header->target ? header->target : "an unknown target",
			VERSION_ALWAYS_LOADED);
	} else if (*header->target) {
		buf_printf(
			why,
			"The code object (version %u) was built for %s. Either this runtime does not know that target, or the object is damaged.",
			header->version, header->target);
	} else {
		buf_printf(
			why,
			"The code object was built for an unknown target, number %#x. Rebuild it for this GPU, or update ROCm.",
			header->machine);
	}
}

static void explain_object(struct buf *why, const struct code_header *header, const char *gpu,
			   uint32_t status)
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
		explain_linked(why, header, gpu, status);
		break;
	}
}

static bool read_header(const struct hit *hit, struct code_header *header)
{
	size_t size;
	const void *bytes = hit_blob(hit, BLOB_DATA, &size);
	__auto_close int fd = -1;

	if (!bytes && hsa_functions[hit->record->op].action == HIP_LOAD_FILE && hit_text(hit))
		fd = fs_open(&hit->process->fs, hit_text(hit));
	return (bytes || fd >= 0) && !code_header_read(hit_inspector(hit), fd, bytes, size, header);
}

static void add_target(struct value *fields, const char *key, const char *target)
{
	value_add_string(fields, key, *target ? target : NULL);
}

static bool explain_load(const struct hit *hit, struct value *fields, struct buf *why)
{
	const struct hsa_load_record *load = (const void *)hit->record;
	uint32_t status = load->call.status;
	struct code_header header;

	if (strstr(load->uri, "://") && strlen(load->uri) < sizeof(load->uri) - 1)
		value_add_string(fields, "uri", load->uri);
	if ((status != INCOMPATIBLE_ARGUMENTS && status != INVALID_CODE_OBJECT &&
	     status != INVALID_ISA_NAME) ||
	    !read_header(hit, &header))
		return false;
	add_target(fields, "target", header.target);
	add_target(fields, "gpu_target", load->gpu_target);
	explain_object(why, &header, load->gpu_target, status);
	return true;
}

static void explain_refusal(const struct hit *hit, struct value *fields, struct buf *why)
{
	uint32_t status = ((const struct hsa_call_record *)hit->record)->status;
	struct code_header header;
	bool has_header = read_header(hit, &header);
	struct value *list;
	char *targets;

	value_add_string(fields, "status",
			 status == HIP_NO_BINARY_FOR_GPU   ? "hipErrorNoBinaryForGpu" :
			 status == HIP_INVALID_VALUE	   ? "hipErrorInvalidValue" :
			 status == HIP_INVALID_IMAGE	   ? "hipErrorInvalidImage" :
			 status == HIP_INVALID_KERNEL_FILE ? "hipErrorInvalidKernelFile" :
							     "hipErrorSharedObjectInitFailed");
	if (has_header && header.format < CODE_LINKED) {
		explain_object(why, &header, "", status);
		return;
	}
	buf_puts(why, status == HIP_NO_BINARY_FOR_GPU ? "HIP found no binary for this GPU" :
							"HIP could use no binary");
	if (has_header && (header.format == CODE_BUNDLE || *header.target)) {
		targets = header.format == CODE_BUNDLE ? header.bundle_targets : header.target;
		buf_printf(why, " in a module that holds %s", *targets ? targets : "no GPU code");
		list = value_add_array(fields, "targets");
		for (const char *target; (target = strsep(&targets, " "));)
			add_target(list, NULL, target);
	}
	buf_puts(why, ". Rebuild it with the --offload-arch that rocminfo shows.");
}

static const char *general_reason(const struct hsa_call_record *record, const struct status *known)
{
	const char *first_parameter = hsa_functions[record->head.op].parameters[0].name;

	if (record->status == INVALID_ARGUMENT && !strcmp(first_parameter, "device_address") &&
	    record->args[0] && record->args[1])
		return "The address is in no loaded code object.";
	return known ? known->reason :
		       "A callback, or a newer runtime, returned a status of its own.";
}

void hsa_add_status(const struct hit *hit, struct value *fields)
{
	const struct hsa_call_record *record = (const void *)hit->record;
	bool is_refusal = hsa_functions[record->head.op].action >= HIP_LOAD_FILE;
	const struct status *known = NULL;
	struct buf why = {};

	for (size_t i = 0; i < ARRAY_SIZE(statuses) && !known; i++)
		known = statuses[i].value == record->status ? &statuses[i] : NULL;
	if (is_refusal) {
		explain_refusal(hit, fields, &why);
	} else {
		if (known)
			value_add_string(fields, "status", known->name);
		else
			value_add_format(fields, "status", "%#x", record->status);
		if (record->status <= HSA_INFO_BREAK)
			return;
		if (record->head.kind != HSA_RECORD_LOAD || !explain_load(hit, fields, &why))
			buf_puts(&why, general_reason(record, known));
	}
	value_add_string(fields, "reason", buf_string(&why));
	value_add_bool(fields, "failed", true);
	if (is_refusal || record->head.kind == HSA_RECORD_LOAD)
		value_add_bool(fields, "load_failed", true);
	buf_free(&why);
}

// SPDX-License-Identifier: BSD-2-Clause
/* HIP's statuses, its refusals of GPU code, and the errors that programs put into words. */
#include "runtime/hsa/hsa.h"

/* As of HIP 7.2. Where there is no reason, the name says as much as is known. */
static const struct hip_status {
	uint32_t value;
	const char *name, *reason;
} statuses[] = {
	/* clang-format off */
	{ 1, "InvalidValue", "An argument is null or out of range." },
	{ 2, "OutOfMemory", "There is not enough free memory." },
	{ 3, "NotInitialized", "HIP could not start. Check the driver, and the right to /dev/kfd." },
	{ 4, "Deinitialized", "It was called after HIP had shut down." },
	{ 9, "InvalidConfiguration", "A launch has a block or a grid that the GPU does not allow." },
	{ 98, "InvalidDeviceFunction", "The kernel is not registered, or has no code for this GPU." },
	{ 100, "NoDevice", "No GPU is visible. Check HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES." },
	{ 101, "InvalidDevice", "No visible GPU has that number." },
	{ 200, "InvalidImage", "The GPU code is damaged, or is for another GPU." },
	{ 209, "NoBinaryForGpu", "There is no code for this GPU." },
	{ 218, "InvalidKernelFile", "The file holds no GPU code that HIP can use." },
	{ 303, "SharedObjectInitFailed", "The GPU code could not be loaded." },
	{ 500, "NotFound", "No kernel or variable has that name." },
	{ 600, "NotReady", "The work has not finished yet." },
	{ 700, "IllegalAddress", "A kernel used an address that it may not." },
	{ 701, "LaunchOutOfResources", "A launch needs more registers or memory than there are." },
	{ 710, "Assert", "An assert in a kernel has failed." },
	{ 719, "LaunchFailure", "A kernel has raised an exception." },
#define NAMED(value, name) { value, #name, NULL }
	NAMED(5, ProfilerDisabled), NAMED(6, ProfilerNotInitialized),
	NAMED(7, ProfilerAlreadyStarted), NAMED(8, ProfilerAlreadyStopped),
	NAMED(12, InvalidPitchValue), NAMED(13, InvalidSymbol), NAMED(17, InvalidDevicePointer),
	NAMED(21, InvalidMemcpyDirection), NAMED(35, InsufficientDriver),
	NAMED(52, MissingConfiguration), NAMED(53, PriorLaunchFailure), NAMED(201, InvalidContext),
	NAMED(202, ContextAlreadyCurrent), NAMED(205, MapFailed), NAMED(206, UnmapFailed),
	NAMED(207, ArrayIsMapped), NAMED(208, AlreadyMapped), NAMED(210, AlreadyAcquired),
	NAMED(211, NotMapped), NAMED(212, NotMappedAsArray), NAMED(213, NotMappedAsPointer),
	NAMED(214, ECCNotCorrectable), NAMED(215, UnsupportedLimit),
	NAMED(216, ContextAlreadyInUse), NAMED(217, PeerAccessUnsupported),
	NAMED(219, InvalidGraphicsContext), NAMED(300, InvalidSource), NAMED(301, FileNotFound),
	NAMED(302, SharedObjectSymbolNotFound), NAMED(304, OperatingSystem),
	NAMED(400, InvalidHandle), NAMED(401, IllegalState), NAMED(702, LaunchTimeOut),
	NAMED(704, PeerAccessAlreadyEnabled), NAMED(705, PeerAccessNotEnabled),
	NAMED(708, SetOnActiveProcess), NAMED(709, ContextIsDestroyed),
	NAMED(712, HostMemoryAlreadyRegistered), NAMED(713, HostMemoryNotRegistered),
	NAMED(720, CooperativeLaunchTooLarge), NAMED(801, NotSupported),
	NAMED(900, StreamCaptureUnsupported), NAMED(901, StreamCaptureInvalidated),
	NAMED(902, StreamCaptureMerge), NAMED(903, StreamCaptureUnmatched),
	NAMED(904, StreamCaptureUnjoined), NAMED(905, StreamCaptureIsolation),
	NAMED(906, StreamCaptureImplicit), NAMED(907, CapturedEvent),
	NAMED(908, StreamCaptureWrongThread), NAMED(910, GraphExecUpdateFailure),
	NAMED(911, InvalidChannelDescriptor), NAMED(912, InvalidTexture), NAMED(999, Unknown),
	NAMED(1052, RuntimeMemory), NAMED(1053, RuntimeOther),
	/* clang-format on */
};

/* Returns the reason, or NULL. */
static const char *add_status(struct value *fields, uint32_t status)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
		if (statuses[i].value == status) {
			value_add_format(fields, "status", "hipError%s", statuses[i].name);
			return statuses[i].reason;
		}
	}
	value_add_format(fields, "status", "%u", status);
	return NULL;
}

bool hsa_is_hip_library(const char *path)
{
	return starts_with(basename(path), "libamdhip64.so");
}

/* The first GPU that none of the @targets is for, or else the first of all. NULL for none. */
static const struct gpu *unserved_gpu(const struct hsa_state *state, const char *targets)
{
	vec_for_each(gpu, &state->gpus)
		if (!hsa_targets_serve(targets, gpu->target))
			return gpu;
	return state->gpus.items;
}

static void explain_targets(const struct hit *hit, char *targets, bool is_known,
			    struct value *fields, struct buf *why)
{
	enum hsa_action action = hsa_functions[hit->record->op].action;
	const struct gpu *gpu = unserved_gpu(hit->state, targets);
	__auto_free char *name = gpu ? hsa_name_gpu(gpu) : NULL;
	struct value *list = is_known ? value_add_array(fields, "targets") : NULL;

	buf_printf(why, "HIP can use no binary for %s", name ?: "this GPU");
	if (is_known)
		buf_printf(why, " in a %s that holds %s",
			   action <= HIP_LOAD_DATA ? "module" : "program or library",
			   *targets ? targets : "no GPU code");
	buf_puts(why, ". ");
	hsa_advise_target(why, targets, gpu, gpu ? gpu->target : "");
	hsa_add_gpu(fields, gpu);
	if (gpu)
		value_add_string(fields, "gpu_target", gpu->target);
	for (const char *target; list && (target = strsep(&targets, " "));)
		value_add_string(list, NULL, *target ? target : NULL);
}

void hsa_explain_refusal(const struct hit *hit, struct value *fields, struct buf *why)
{
	uint32_t status = ((const struct hsa_call_record *)hit->record)->status;
	struct hsa_state *state = hit->state;
	struct code_header header = {};
	bool has_header = hsa_read_header(hit, &header);

	add_status(fields, status);
	if (has_header && header.format < CODE_LINKED)
		hsa_explain_format(why, &header);
	else if (has_header && header.format == CODE_BUNDLE)
		explain_targets(hit, header.bundle_targets, true, fields, why);
	else
		explain_targets(hit, header.target, *header.target, fields, why);
	free(state->refusal);
	state->refusal = xstring(buf_string(why));
}

void hsa_report_hip_error(const struct hit *hit)
{
	const struct hip_record *record = (const void *)hit->record;
	struct event *event = hit_event(hit, "hip.error");
	struct hsa_state *state = hit->state;
	uint32_t status = record->call.status;
	const char *reason = add_status(&event->fields, status);
	bool is_of_code = status == HIP_NO_BINARY_FOR_GPU || status == HIP_INVALID_IMAGE ||
			  status == HIP_INVALID_KERNEL_FILE ||
			  (status == HIP_INVALID_DEVICE_FUNCTION && state->refusal);

	value_add_string(&event->fields, "reason", is_of_code ? state->refusal ?: reason : reason);
	value_add_string(&event->fields, "function", hsa_functions[hit->record->op].name);
	if (is_of_code)
		value_add_bool(&event->fields, "load_failed", true);
	repeats_note(&state->repeats, hit, &record->key, event, "hip.error");
	value_add_uint(&event->fields, "count", 1);
	frames_add_stack(event, frames_unwind(hit));
	hsa_emit(hit, event);
}

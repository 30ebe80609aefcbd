// SPDX-License-Identifier: BSD-2-Clause
/* The traced functions, with the parameter names of the HSA and HIP headers. */
#include "runtime/hsa/hsa.h"

/* clang-format off */
#define ADDRESS(name)     { #name, PARAMETER_ADDRESS }
#define SIZE(name)        { #name, PARAMETER_SIZE }
#define INT(name)         { #name, PARAMETER_INT }
#define TEXT(name)        { #name, PARAMETER_TEXT }
#define OBJECT(name)      { #name, PARAMETER_OBJECT }
#define AGENT(name)       { #name, PARAMETER_AGENT }
#define OUT_ADDRESS(name) { #name, PARAMETER_OUT_ADDRESS }
#define OUT_SIZE(name)    { #name, PARAMETER_OUT_SIZE }

const struct hsa_function hsa_functions[] = {
	{ "hsa_ven_amd_loader_query_host_address", IN_LOADER_TABLE, HSA_PLAIN,
	  { ADDRESS(device_address), OUT_ADDRESS(host_address) } },
	{ "hsa_ven_amd_loader_query_segment_descriptors", IN_LOADER_TABLE, HSA_QUERY_SEGMENTS,
	  { ADDRESS(segment_descriptors), OUT_SIZE(num_segment_descriptors) } },
	{ "hsa_ven_amd_loader_query_executable", IN_LOADER_TABLE, HSA_PLAIN,
	  { ADDRESS(device_address), OUT_ADDRESS(executable) } },
	{ "hsa_ven_amd_loader_executable_iterate_loaded_code_objects", IN_LOADER_TABLE, HSA_ITERATE,
	  { ADDRESS(executable), ADDRESS(callback), ADDRESS(data) } },
	{ "hsa_ven_amd_loader_loaded_code_object_get_info", IN_LOADER_TABLE, HSA_GET_INFO,
	  { ADDRESS(loaded_code_object), { "attribute", PARAMETER_ATTRIBUTE },
	    { "value", PARAMETER_OUT_INFO } } },
	{ "hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size",
	  IN_LOADER_TABLE, HSA_PLAIN,
	  { INT(file), SIZE(offset), SIZE(size), OUT_ADDRESS(code_object_reader) } },
	{ "hsa_ven_amd_loader_iterate_executables", IN_LOADER_TABLE, HSA_ITERATE,
	  { ADDRESS(callback), ADDRESS(data) } },

	{ "hsa_code_object_reader_create_from_file", IN_ROCR_EXPORTS, HSA_PLAIN,
	  { INT(file), OUT_ADDRESS(code_object_reader) } },
	{ "hsa_code_object_reader_create_from_memory", IN_ROCR_EXPORTS, HSA_PLAIN,
	  { ADDRESS(code_object), SIZE(size), OUT_ADDRESS(code_object_reader) } },
	{ "hsa_code_object_reader_destroy", IN_ROCR_EXPORTS, HSA_PLAIN,
	  { ADDRESS(code_object_reader) } },
	{ "hsa_code_object_deserialize", IN_ROCR_EXPORTS, HSA_PLAIN,
	  { ADDRESS(serialized_code_object), SIZE(serialized_code_object_size), TEXT(options),
	    OUT_ADDRESS(code_object) } },
	{ "hsa_code_object_destroy", IN_ROCR_EXPORTS, HSA_PLAIN, { ADDRESS(code_object) } },
	{ "hsa_executable_create", IN_ROCR_EXPORTS, HSA_PLAIN,
	  { INT(profile), INT(executable_state), TEXT(options), OUT_ADDRESS(executable) } },
	{ "hsa_executable_create_alt", IN_ROCR_EXPORTS, HSA_PLAIN,
	  { INT(profile), INT(default_float_rounding_mode), TEXT(options),
	    OUT_ADDRESS(executable) } },
	{ "hsa_executable_load_code_object", IN_ROCR_EXPORTS, HSA_LOAD_HANDLE,
	  { ADDRESS(executable), AGENT(agent), OBJECT(code_object), TEXT(options) } },
	{ "hsa_executable_load_program_code_object", IN_ROCR_EXPORTS, HSA_LOAD_READER,
	  { ADDRESS(executable), OBJECT(code_object_reader), TEXT(options),
	    OUT_ADDRESS(loaded_code_object) } },
	{ "hsa_executable_load_agent_code_object", IN_ROCR_EXPORTS, HSA_LOAD_READER,
	  { ADDRESS(executable), AGENT(agent), OBJECT(code_object_reader), TEXT(options),
	    OUT_ADDRESS(loaded_code_object) } },
	{ "hsa_executable_freeze", IN_ROCR_EXPORTS, HSA_FREEZE,
	  { ADDRESS(executable), TEXT(options) } },
	{ "hsa_executable_destroy", IN_ROCR_EXPORTS, HSA_DESTROY, { ADDRESS(executable) } },

	/* These give no event. */
	{ "hsa_system_get_extension_table", IN_ROCR_EXPORTS, HSA_GET_TABLE,
	  { INT(extension), INT(version_major), INT(version_minor), OUT_ADDRESS(table) } },
	{ "hsa_system_get_major_extension_table", IN_ROCR_EXPORTS, HSA_GET_TABLE,
	  { INT(extension), INT(version_major), SIZE(table_length), OUT_ADDRESS(table) } },
	{ "hsa_iterate_agents", IN_ROCR_EXPORTS, HSA_LIST_AGENTS, {} },
	{ "hsa_queue_create", IN_ROCR_EXPORTS, HSA_CREATE_QUEUE, {} },

	/* These give one only when HIP refuses the module. */
	{ "hipModuleLoad", IN_HIP_EXPORTS, HIP_LOAD_FILE, { ADDRESS(module), TEXT(fname) } },
	{ "hipModuleLoadData", IN_HIP_EXPORTS, HIP_LOAD_DATA, { ADDRESS(module), ADDRESS(image) } },
	{ "hipModuleLoadDataEx", IN_HIP_EXPORTS, HIP_LOAD_DATA,
	  { ADDRESS(module), ADDRESS(image) } },
	{ "hipModuleLoadFatBinary", IN_HIP_EXPORTS, HIP_LOAD_DATA,
	  { ADDRESS(module), ADDRESS(fatbin) } },
	{ "hipLibraryLoadData", IN_HIP_EXPORTS, HIP_LOAD_DATA, { ADDRESS(library), ADDRESS(code) } },
	{ "hipLibraryLoadFromFile", IN_HIP_EXPORTS, HIP_LOAD_FILE,
	  { ADDRESS(library), TEXT(fileName) } },
	{ "ExtractFatBinaryUsingCOMGR", IN_NEITHER, HIP_UNBUNDLE, {} },
	{ "hipErrorNoBinaryForGpu", IN_NEITHER, HIP_REFUSAL, {} },

	/* These give hip.error. */
	{ "hipGetErrorString", IN_HIP_EXPORTS, HIP_ERROR_TEXT, {} },
	{ "hipGetErrorName", IN_HIP_EXPORTS, HIP_ERROR_TEXT, {} },
	{ "hipDrvGetErrorString", IN_HIP_EXPORTS, HIP_ERROR_TEXT, {} },
	{ "hipDrvGetErrorName", IN_HIP_EXPORTS, HIP_ERROR_TEXT, {} },

	/* These give hsa.fault. */
	{ "VMFaultHandler", IN_NEITHER, HSA_MEMORY_FAULT, {} },
	{ "HwExceptionHandler", IN_NEITHER, HSA_HARDWARE_FAULT, {} },
	{ "AqlQueue::ExceptionHandler", IN_NEITHER, HSA_QUEUE_EXCEPTION, {} },
	{ "HSA::hsa_status_string", IN_NEITHER, HSA_STATUS_TEXT, {} },
	{ "a queue's callback", IN_NEITHER, HSA_QUEUE_CALLBACK, {} },

	{ "r_brk", IN_NEITHER, HSA_DEBUG_BREAK, {} },
};
/* clang-format on */

const size_t hsa_function_count = ARRAY_SIZE(hsa_functions);

const struct hsa_function *hsa_function_for(enum hsa_action action)
{
	const struct hsa_function *function = hsa_functions;

	while (function->action != action)
		function++;
	return function;
}

/* A return probe would not survive a callback that switches to another stack. */
enum return_kind hsa_return_kind(const struct hsa_function *function)
{
	if (function->action >= HIP_REFUSAL)
		return RETURN_UNSEEN;
	return function->action == HSA_ITERATE ? RETURN_INSTRUCTIONS : RETURN_PROBED;
}

struct hsa_shape hsa_shape_of(const struct hsa_function *function)
{
	struct hsa_shape shape = { .action = function->action };

	for (uint8_t i = 0; i < ARGUMENT_MAX; i++) {
		enum parameter_type type = function->parameters[i].type;

		if (type >= PARAMETER_OUT_ADDRESS)
			shape.out = i + 1;
		else if (type == PARAMETER_TEXT)
			shape.text = i + 1;
		else if (type == PARAMETER_OBJECT)
			shape.object = i + 1;
		else if (type == PARAMETER_AGENT)
			shape.agent = i + 1;
	}
	return shape;
}

// SPDX-License-Identifier: BSD-2-Clause
/* Says why a call failed, in words that a user can act on. */
#include "runtime/hsa/hsa.h"

#define INVALID_ARGUMENT 0x1001

#define ERROR(name) "HSA_STATUS_ERROR_" #name

static const struct status {
	uint32_t value;
	const char *name, *reason;
} statuses[] = {
	{ 0, "HSA_STATUS_SUCCESS", NULL },
	{ HSA_INFO_BREAK, "HSA_STATUS_INFO_BREAK", NULL },
	{ 41, ERROR(MEMORY_APERTURE_VIOLATION), "A kernel went beyond the largest legal address." },
	{ 42, ERROR(ILLEGAL_INSTRUCTION), "A kernel ran into an illegal instruction." },
	{ HSA_MEMORY_FAULT_STATUS, ERROR(MEMORY_FAULT),
	  "A kernel used an address that it may not." },
	{ 45, ERROR(OUT_OF_REGISTERS), "A kernel needs more registers than there are." },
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
	{ 0x100d, ERROR(INCOMPATIBLE_ARGUMENTS), "The arguments do not fit together." },
	{ 0x100e, ERROR(INVALID_INDEX), "The index is out of range." },
	{ 0x100f, ERROR(INVALID_ISA), "The instruction set is not valid." },
	{ 0x1010, ERROR(INVALID_CODE_OBJECT), "The code object is empty or not valid." },
	{ 0x1011, ERROR(INVALID_EXECUTABLE), "The executable's handle is not valid." },
	{ 0x1012, ERROR(FROZEN_EXECUTABLE), "The executable is already frozen; create another." },
	{ 0x1013, ERROR(INVALID_SYMBOL_NAME), "No symbol has that name." },
	{ 0x1014, ERROR(VARIABLE_ALREADY_DEFINED),
	  "The executable already has one of the object's symbols; load it into another." },
	{ 0x1015, ERROR(VARIABLE_UNDEFINED),
	  "The object uses a symbol that nothing defines; link it in, or define it first." },
	{ 0x1016, ERROR(EXCEPTION), "A kernel raised a hardware exception." },
	{ 0x1017, ERROR(INVALID_ISA_NAME), "The runtime does not know the target." },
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

static const struct status *find_status(uint32_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].value == value)
			return &statuses[i];
	return NULL;
}

void hsa_add_status_name(struct value *fields, uint32_t status)
{
	if (find_status(status))
		value_add_string(fields, "status", find_status(status)->name);
	else
		value_add_format(fields, "status", "%#x", status);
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
	bool is_refusal = record->head.kind == HSA_RECORD_REFUSAL;
	struct buf why = {};

	if (is_refusal) {
		hsa_explain_refusal(hit, fields, &why);
	} else {
		hsa_add_status_name(fields, record->status);
		if (record->status <= HSA_INFO_BREAK)
			return;
		if (record->head.kind != HSA_RECORD_LOAD || !hsa_explain_load(hit, fields, &why))
			buf_puts(&why, general_reason(record, find_status(record->status)));
	}
	value_add_string(fields, "reason", buf_string(&why));
	value_add_bool(fields, "failed", true);
	if (is_refusal || record->head.kind == HSA_RECORD_LOAD)
		value_add_bool(fields, "load_failed", true);
	buf_free(&why);
}

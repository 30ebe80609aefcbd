// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/*
 * What an abort has printed has gone down a pipe, but the process still holds it: glibc keeps its
 * messages for debuggers, and an uncaught C++ exception was never freed. The process is gone before
 * the collector could look, so both are found here. A page that is not in memory only costs the
 * text.
 */
#include "loop.h"
#include "memory.h"
#include "signals.h"

#define MESSAGE_SIZE 1024
#define TYPE_NAME_SIZE 256

/* From <elf.h>, and the parts of its structures that are read. */
#define TEXT_ELF 0x464c457f
#define PT_DYNAMIC 2
#define DT_SYMTAB 6
#define DT_GNU_HASH 0x6ffffef5
#define HEADER_SEGMENTS 0x20
#define SEGMENT_SIZE 56
#define SEGMENT_ADDRESS 16
#define SYMBOL_SIZE 24
#define SYMBOL_VALUE 8

#define ABORT_MSG_HASH 0xefecb681U /* the GNU hash of "__abort_msg" */
#define ABORT_MSG_TEXT 4 /* the text follows its size */
#define LIBC_PAGES_MAX 512

/* libstdc++'s __cxa_exception, as seen from its _Unwind_Exception. */
#define TEXT_GNU_CXX 0x474e5543432b2b00ULL
#define EXCEPTION_TYPE (-80)
#define EXCEPTION_HANDLERS (-40)
#define EXCEPTION_OBJECT 32
/* The members of a type_info with one base class, and the first of a standard exception. */
#define TYPE_NAME 8
#define TYPE_BASE 16
#define OBJECT_MESSAGE 8
/* How the mangled names of std::runtime_error and std::logic_error start. */
#define TEXT_RUNTIME_ERROR 0x746e757233317453ULL
#define TEXT_LOGIC_ERROR 0x69676f6c31317453ULL
#define STACK_WORDS_MAX 256

struct gnu_hash {
	__u32 bucket_count, first_symbol, bloom_words, bloom_shift;
};

__noinline int try_previous_page(void)
{
	struct thread *thread = current_thread();

	if (!thread)
		return 1;
	thread->cursor.at -= PAGE_SIZE;
	return (__u32)peek(thread->cursor.at) == TEXT_ELF;
}

DEFINE_LOOP(find_elf_header, try_previous_page, LIBC_PAGES_MAX)

/* The loader has made the addresses in the dynamic section absolute. */
static __always_inline __u64 dynamic_entry(__u64 dynamic, __u64 tag)
{
	for (int i = 0; i < 32; i++, dynamic += 2 * sizeof(tag))
		if (peek(dynamic) == tag)
			return peek(dynamic + sizeof(tag));
	return 0;
}

static __always_inline __u64 find_dynamic(__u64 base)
{
	__u64 segment = base + peek(base + HEADER_SEGMENTS);

	for (int i = 0; i < 16; i++, segment += SEGMENT_SIZE)
		if ((__u32)peek(segment) == PT_DYNAMIC)
			return base + peek(segment + SEGMENT_ADDRESS);
	return 0;
}

/* Leaves the symbol's address in the cursor. */
__noinline int find_abort_msg(__u64 base, __u64 table, __u64 symbols)
{
	struct thread *thread = current_thread();
	struct gnu_hash head = {};
	__u64 buckets, chains;
	__u32 index, hash;

	if (!thread || bpf_probe_read_user(&head, sizeof(head), (void *)table) ||
	    !head.bucket_count)
		return false;
	buckets = table + sizeof(head) + head.bloom_words * sizeof(__u64);
	chains = buckets + head.bucket_count * sizeof(index) - head.first_symbol * sizeof(index);
	index = peek(buckets + ABORT_MSG_HASH % head.bucket_count * sizeof(index));
	for (int i = 0; i < 32; i++, index++) {
		hash = peek(chains + index * sizeof(index));
		if ((hash | 1) == (ABORT_MSG_HASH | 1)) {
			thread->cursor.found =
				base + peek(symbols + (__u64)index * SYMBOL_SIZE + SYMBOL_VALUE);
			return true;
		}
	}
	return false;
}

/* The thread is in raise(), so libc's header is a little way below. */
static __always_inline __u64 find_glibc_message(struct thread *thread)
{
	__u64 base, dynamic, message;

	thread->cursor.at = thread->ip & -PAGE_SIZE;
	if (!find_elf_header())
		return 0;
	base = thread->cursor.at;
	dynamic = find_dynamic(base);
	if (!find_abort_msg(base, dynamic_entry(dynamic, DT_GNU_HASH),
			    dynamic_entry(dynamic, DT_SYMTAB)))
		return 0;
	message = peek(thread->cursor.found);
	return message ? message + ABORT_MSG_TEXT : 0;
}

/* std::terminate() catches the exception, so unlike one that is over, it has a handler. */
__noinline int try_next_stack_word(void)
{
	struct thread *thread = current_thread();
	__u64 word;

	if (!thread)
		return 1;
	word = thread->cursor.found = peek(thread->cursor.at);
	thread->cursor.at += sizeof(word);
	return may_be_pointer(word) && peek(word) == TEXT_GNU_CXX &&
	       (__s32)peek(word + EXCEPTION_HANDLERS) > 0;
}

DEFINE_LOOP(find_exception, try_next_stack_word, STACK_WORDS_MAX)

/* Only for these two and their heirs is it known where what() takes its text from. */
static __always_inline bool has_message(__u64 type)
{
	for (int depth = 0; depth < 8; depth++, type = peek(type + TYPE_BASE)) {
		__u64 name = peek(peek(type + TYPE_NAME));

		if (name == TEXT_RUNTIME_ERROR || name == TEXT_LOGIC_ERROR)
			return true;
	}
	return false;
}

__noinline int send_abort_message(void)
{
	struct thread *thread = current_thread();
	__u64 text, exception, type;

	if (!thread)
		return 0;
	text = find_glibc_message(thread);
	thread->cursor.at = thread->sp;
	if (!text && find_exception()) {
		exception = thread->cursor.found;
		type = peek(exception + EXCEPTION_TYPE);
		send_resident_memory(BLOB_DATA, peek(type + TYPE_NAME), 0, TYPE_NAME_SIZE);
		text = has_message(type) ? peek(exception + EXCEPTION_OBJECT + OBJECT_MESSAGE) : 0;
	}
	return text && send_resident_memory(BLOB_TEXT, text, 0, MESSAGE_SIZE);
}

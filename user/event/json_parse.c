// SPDX-License-Identifier: BSD-2-Clause
#include "event/json_parse.h"

#include <math.h>

#include "event/json.h"

/* No number of this many digits overflows an int64_t. */
#define SAFE_DIGITS 18
#define REPLACEMENT_CHARACTER 0xfffd

/* Each function takes the place to start at, and returns where it has ended, or NULL. */
struct parser {
	const char *end; /* holds a zero byte */
	const char *problem;
};

static char *fail(struct parser *parser, const char *at, const char *problem)
{
	parser->problem = at >= parser->end ? "the JSON ends early" : problem;
	return NULL;
}

static inline char *skip_space(char *at)
{
	while (*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
		at++;
	return at;
}

/* Finds the next quote, backslash or byte that is not printable ASCII. */
static inline char *skip_plain(char *at)
{
	int8_t __attribute__((vector_size(JSON_PADDING))) bytes;
	uint64_t __attribute__((vector_size(JSON_PADDING))) found;

	for (;; at += sizeof(bytes)) {
		memcpy(&bytes, at, sizeof(bytes));
		found = (typeof(found))JSON_NEEDS_ESCAPE(bytes);
		if (found[0])
			return at + __builtin_ctzll(found[0]) / 8;
		if (found[1])
			return at + 8 + __builtin_ctzll(found[1]) / 8;
	}
}

/* The code unit of a \uXXXX at @at, or -1. */
static int32_t code_unit(const char *at)
{
	char digits[5] = "";

	if (at[0] != '\\' || at[1] != 'u')
		return -1;
	memcpy(digits, at + 2, 4);
	return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) :
							       -1;
}

static char *put_utf8(char *to, uint32_t c)
{
	int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	*to++ = (char)((more ? 0xff80 >> more : 0) | c >> 6 * more);
	while (more--)
		*to++ = (char)(0x80 | (c >> 6 * more & 0x3f));
	return to;
}

static char *unescape(struct parser *parser, char *at, char **to)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
	int32_t c = code_unit(at), low;

	if (letter) {
		*(*to)++ = meanings[letter - letters];
		return at + 2;
	}
	if (c < 0)
		return fail(parser, at + 1, "a string has an unknown escape");
	at += strlen("\\uXXXX");
	low = code_unit(at);
	if ((c & 0xfc00) == 0xd800 && low >= 0 && (low & 0xfc00) == 0xdc00) {
		c = 0x10000 + ((c & 0x3ff) << 10 | (low & 0x3ff));
		at += strlen("\\uXXXX");
	} else if (!c || (c & 0xf800) == 0xd800) {
		c = REPLACEMENT_CHARACTER;
	}
	*to = put_utf8(*to, c);
	return at;
}

/* Takes a string from where its plain start ends, and ends it with a zero byte. */
static char *finish_string(struct parser *parser, char *at)
{
	char *to = at;

	while (at && *at != '"') {
		if (!*at)
			return fail(parser, at, "a string has a zero byte");
		if (*at == '\\')
			at = unescape(parser, at, &to);
		else
			*to++ = *at++;
	}
	*to = '\0';
	return at ? at + 1 : NULL;
}

static inline char *parse_string(struct parser *parser, char *quote, bool *is_plain)
{
	char *at = skip_plain(quote + 1);

	*is_plain = *at == '"';
	if (!*is_plain)
		return finish_string(parser, at);
	*at = '\0';
	return at + 1;
}

/* Tools that hold numbers as doubles write 3 as 3.0, and a large one with an exponent. */
static char *parse_rare_number(struct parser *parser, char *at, struct value *parent,
			       const char *key)
{
	char *end;
	long double number = strtold(at, &end);

	if (end == at || end > at + strspn(at, "0123456789+-.eE"))
		return fail(parser, at + (*at == '-'), "a value is not JSON");
	if (number != floorl(number) || number < -0x1p63L || number >= 0x1p64L)
		value_add_format(parent, key, "%.*s", (int)(end - at), at);
	else if (number < 0x1p63L)
		value_add_int(parent, key, (int64_t)number);
	else
		value_add_uint(parent, key, (uint64_t)number);
	return end;
}

static inline char *parse_number_value(struct parser *parser, char *start, struct value *parent,
				       const char *key)
{
	char *digits = start + (*start == '-'), *at = digits;
	uint64_t number = 0;

	for (; (unsigned char)(*at - '0') < 10; at++)
		number = number * 10 + (*at - '0');
	if (at == digits || at - digits > SAFE_DIGITS || *at == '.' || (*at | 0x20) == 'e')
		return parse_rare_number(parser, start, parent, key);
	value_add(parent, key, VALUE_INT)->number = digits == start ? number : -number;
	return at;
}

static char *parse_members(struct parser *parser, char *at, struct value *parent, int depth);

static inline char *parse_value(struct parser *parser, char *at, struct value *parent,
				const char *key, int depth)
{
	bool is_plain;

	if (*at == '"') {
		value_add(parent, key, VALUE_STRING)->string = at + 1;
		return parse_string(parser, at, &is_plain);
	}
	if (*at == '{' || *at == '[')
		return parse_members(
			parser, at, value_add(parent, key, *at == '{' ? VALUE_OBJECT : VALUE_ARRAY),
			depth + 1);
	if (*at < 'a')
		return parse_number_value(parser, at, parent, key);
	if (starts_with(at, "null"))
		return at + strlen("null");
	if (!starts_with(at, "true") && !starts_with(at, "false"))
		return fail(parser, at, "a value is not JSON");
	value_add_bool(parent, key, *at == 't');
	return at + (*at == 't' ? strlen("true") : strlen("false"));
}

static inline char *parse_key(struct parser *parser, char *at, struct value *object,
			      const char **key)
{
	bool is_plain;

	if (*at != '"')
		return fail(parser, at, "a key is not in double quotes");
	*key = at + 1;
	at = parse_string(parser, at, &is_plain);
	if (!at)
		return NULL;
	if (!is_plain)
		*key = json_keep_key(object, *key);
	at = skip_space(at);
	return *at == ':' ? skip_space(at + 1) : fail(parser, at, "a colon is missing after a key");
}

static char *parse_members(struct parser *parser, char *at, struct value *parent, int depth)
{
	char closing = *at == '{' ? '}' : ']';

	if (depth > JSON_MAX_DEPTH)
		return fail(parser, at, "nesting too deep");
	/* The first release took a comma after the last member, so that stays allowed. */
	while (*(at = skip_space(at + 1)) != closing) {
		const char *key = NULL;

		if (closing == '}' && !(at = parse_key(parser, at, parent, &key)))
			return NULL;
		at = parse_value(parser, at, parent, key, depth);
		if (!at)
			return NULL;
		at = skip_space(at);
		if (*at != ',')
			return *at == closing ? at + 1 : fail(parser, at, "a comma is missing");
	}
	return at + 1;
}

const char *json_parse(struct value *parent, const char *key, char *text, size_t size)
{
	struct parser parser = { text + size, NULL };
	char *at;

	text[size] = '\0';
	at = parse_value(&parser, skip_space(text), parent, key, 0);
	return at && skip_space(at) < parser.end ? "text follows the JSON value" : parser.problem;
}

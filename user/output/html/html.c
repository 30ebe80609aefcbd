// SPDX-License-Identifier: BSD-2-Clause
#include "output/html/html.h"

#include "event/json.h"
#include "output/report/text.h"

#define FILE_TEXT(name) ".incbin \"user/output/html/" name "\"\n"
#define EMBED(symbol, files)                                             \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n" \
		".popsection");                                          \
	extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(html_frame, FILE_TEXT("page.html"));
EMBED(html_style, FILE_TEXT("page.css"));
/* clang-format off */
EMBED(html_script, FILE_TEXT("dom.js") FILE_TEXT("ranks.js") FILE_TEXT("stacks.js")
		   FILE_TEXT("tables.js") FILE_TEXT("timeline.js") FILE_TEXT("grid.js")
		   FILE_TEXT("job.js") FILE_TEXT("page.js"));
/* clang-format on */

/* With no "<" in it, no text can end its element or start another. */
static void put_escaped(struct buf *out, const struct buf *text, bool is_json)
{
	for (size_t i = 0; i < text->size; i++) {
		if (text->data[i] == '<')
			buf_puts(out, is_json ? "\\u003c" : "&lt;");
		else if (text->data[i] == '&' && !is_json)
			buf_puts(out, "&amp;");
		else
			buf_putc(out, text->data[i]);
	}
}

/* Copies the frame up to @mark, and returns what follows that. */
static const char *put_until(struct buf *out, const char *frame, const char *mark)
{
	const char *at = strstr(frame, mark);

	buf_put(out, frame, at - frame);
	return at + strlen(mark);
}

void report_put_html(struct buf *out, struct value *report)
{
	const char *frame = put_until(out, html_frame, "@STYLE@");
	struct buf text = {};

	buf_puts(out, html_style);
	frame = put_until(out, frame, "@TEXT@");
	report_put_text(&text, report, false);
	put_escaped(out, &text, false);

	text.size = 0;
	report_put_gaps(&text, report);
	value_add_string(report, "gaps", buf_string(&text));
	text.size = 0;
	json_put_value(&text, report);
	frame = put_until(out, frame, "@VALUES@");
	put_escaped(out, &text, true);

	frame = put_until(out, frame, "@SCRIPT@");
	buf_puts(out, html_script);
	buf_puts(out, frame);
	buf_free(&text);
}

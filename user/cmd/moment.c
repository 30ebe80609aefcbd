// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/moment.h"

/* Returns the rest of the text. The day is today unless the text names another. */
static const char *take_day(const char *text, struct tm *parts)
{
	struct tm date = *parts;
	const char *rest;

	if ((rest = strptime(text, "%Y-%m-%d", &date))) {
		*parts = date;
	} else if (!strncasecmp(text, "today", strlen("today"))) {
		rest = text + strlen("today");
	} else if (!strncasecmp(text, "yesterday", strlen("yesterday"))) {
		rest = text + strlen("yesterday");
		parts->tm_mday--;
	}
	return rest ? rest + strspn(rest, "Tt ") : text;
}

static bool parse_clock(const char *text, time_t now, double *seconds)
{
	struct tm parts, zone = {};
	double within_minute = 0;
	const char *rest;

	localtime_r(&now, &parts);
	parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
	parts.tm_isdst = -1;
	rest = take_day(text, &parts);
	if (*rest || rest == text)
		rest = strptime(rest, "%H:%M", &parts);
	if (rest && *rest == ':')
		within_minute = strtod(rest + 1, (char **)&rest);
	if (!rest || !(within_minute >= 0 && within_minute < 61))
		return false;
	rest += strspn(rest, " ");
	if (!*rest) {
		*seconds = (double)mktime(&parts) + within_minute;
		return true;
	}
	rest = strcasecmp(rest, "UTC") != 0 ? strptime(rest, "%z", &zone) : "";
	*seconds = (double)(timegm(&parts) - zone.tm_gmtoff) + within_minute;
	return rest && !*rest;
}

bool parse_moment(const char *text, uint64_t *real_ns)
{
	uint64_t now = clock_ns(CLOCK_REALTIME), ago = 0;
	double seconds;

	if (!strcasecmp(text, "now") || parse_duration(text, &ago))
		*real_ns = ago < now ? now - ago : 1;
	else if (parse_clock(text, (time_t)(now / NS_PER_S), &seconds))
		*real_ns = (uint64_t)MIN(MAX(seconds * (long double)NS_PER_S, 1), INT64_MAX);
	else
		return false;
	return true;
}

// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/evidence.h"

#include <ctype.h>
#include <signal.h>

#include "analysis/clues.h"
#include "analysis/headline.h"
#include "event/meaning.h"
#include "event/wording.h"

/* A program that gives up this soon after an error was returned is taken to give up over it. */
#define REACTION_NS NS_PER_S
/* The same for a warning or a precursor, which a program may learn of much later. */
#define SLOW_REACTION_NS (60 * NS_PER_S)
/* A crash this long after a signal is not its handler's work. */
#define HANDLER_NS (10 * NS_PER_S)

static bool is_within(uint64_t earlier, uint64_t later, uint64_t span)
{
	return earlier && earlier <= later && later - earlier <= span;
}

static struct incident *worded(const struct evidence *evidence, const struct event *event)
{
	struct incident *incident = incident_new(event, evidence->host, evidence->quota);

	headline_put_action(&incident->action, event);
	return incident;
}

/* Ranks fail alike at one place in one way. Messages and addresses differ from rank to rank. */
struct incident *evidence_failure(const struct evidence *evidence, const struct event *event,
				  const char *kind, enum guilt guilt)
{
	struct incident *incident = worded(evidence, event);
	struct buf likeness = {};

	buf_puts(&likeness, event->type);
	wording_put_fields(
		&likeness, &event->fields,
		"{ |caller|}{ |function|}{ |signal|}{ |exit_code|}{ |exception|}{ |kind|}");
	buf_puts(&likeness, event_text(event, "class") ?: event_text(event, "status") ?: "");
	incident->likeness = buf_string(&likeness);
	incident->kind = kind;
	incident->guilt = guilt;
	return incident;
}

static bool error_tells(const struct event *error, bool (*tells)(const char *text))
{
	static const char *const keys[] = { "class", "cause", "function", "message", "detail" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (tells(event_text(error, keys[i])))
			return true;
	return false;
}

static enum guilt guilt_of_error(const struct event *error)
{
	if (value_bool(&error->fields, "peer_lost"))
		return VICTIM_OF_PEER;
	if (!is_vague_class(event_text(error, "cause") ?: event_text(error, "class")))
		return GUILT_FAULT;
	/* The first release has no mark. */
	if (error_tells(error, tells_of_lost_peer))
		return VICTIM_OF_PEER;
	return error_tells(error, tells_of_no_route) ? GUILT_CUT_OFF : GUILT_DOUBTFUL;
}

/* A vague class covers both a cause and its effect on peers, so all but the numbers must agree. */
static void liken_by_words(struct incident *incident)
{
	struct buf words = {};

	for (const char *at = buf_string(&incident->action); *at; at++)
		if (!isxdigit((unsigned char)*at))
			buf_putc(&words, *at);
	buf_puts(&words, incident->likeness);
	free(incident->likeness);
	incident->likeness = buf_string(&words);
}

void evidence_add_error(struct evidence *evidence, const struct event *error, const char *caller)
{
	struct error_site *site = sites_add(&evidence->sites, error, caller);
	enum guilt guilt = guilt_of_error(error);

	if (value_bool(&error->fields, "fatal")) {
		incident_keep_first(&evidence->failure,
				    evidence_failure(evidence, error, "mpi_error", guilt));
		return;
	}
	if (!evidence->swallowed || event_time(error) < evidence->swallowed->time)
		incident_keep_first(&evidence->swallowed, worded(evidence, error));
	if (event_time(error) >= evidence->last_error.time) {
		evidence->last_error.site = site;
		evidence->last_error.time = event_time(error);
		evidence->last_error.tid = error->tid;
		evidence->last_error.guilt = guilt;
	}
}

static struct incident *crash_of(const struct evidence *evidence, const struct event *event)
{
	const struct value *stack = value_get(&event->fields, "stack");
	int signal = (int)value_int(&event->fields, "signal", 0);
	/* Transports abort when a peer is gone, and its shared memory gives SIGBUS. */
	bool is_doubtful = (signal == SIGABRT || signal == SIGBUS) && is_in_communication(event);
	struct incident *crash = evidence_failure(evidence, event, "crash",
						  is_doubtful ? GUILT_DOUBTFUL : GUILT_FAULT);

	if (signal == SIGABRT && stack && !event_text(event, "message"))
		crash->flags |= BARE_ABORT;
	if (value_first(stack) && value_first(stack) == program_frame(event))
		crash->flags |= IN_OWN_CODE;
	return crash;
}

static struct incident *exception_of(const struct evidence *evidence, const struct event *event)
{
	bool is_signal = !strcmp(event_text(event, "exception") ?: "", "KeyboardInterrupt");

	return evidence_failure(evidence, event, "exception",
				is_signal ? VICTIM_OF_UNKNOWN : GUILT_FAULT);
}

static void add_failure(struct evidence *evidence, const struct event *event,
			struct incident *failure)
{
	const char *message = event_text(event, "message");

	if (tells_of_watchdog(message))
		failure->flags |= BY_WATCHDOG;
	if (tells_of_watchdog(message) || tells_of_lost_peer(message))
		failure->guilt = GUILT_CUT_OFF;
	incident_keep_first(&evidence->failure, failure);
}

void evidence_add_precursor(struct evidence *evidence, struct incident *incident)
{
	/* The first of a run says most, as later ones only pass its status on. */
	if (evidence->precursor && incident->time > evidence->precursor_time + SLOW_REACTION_NS)
		incident_keep_first(&evidence->warning, incident_take(&evidence->precursor));
	evidence->precursor_time = MAX(evidence->precursor_time, incident->time);
	incident_keep_first(&evidence->precursor, incident);
}

static void add_warning(struct evidence *evidence, const struct event *event)
{
	if (tells_of_lost_peer(event_text(event, "message")))
		evidence->peer_lost_at = event_time(event);
	/* Programs try calls that may fail, and the report lists those by function. */
	if (!event->about->is_call && !evidence->warning)
		evidence->warning = worded(evidence, event);
}

void evidence_add(struct evidence *evidence, const struct event *event)
{
	const struct event_type *about = event->about;

	if (event_is(event, "process.crash"))
		add_failure(evidence, event, crash_of(evidence, event));
	else if (event_is(event, "mpi.abort"))
		add_failure(evidence, event,
			    evidence_failure(evidence, event, "abort", GUILT_ABORT));
	else if (event_is(event, "python.exception") && !value_bool(&event->fields, "in_thread"))
		add_failure(evidence, event, exception_of(evidence, event));
	else if (about->verdict && !about->verdict_only_if)
		add_failure(evidence, event,
			    evidence_failure(evidence, event, about->verdict, GUILT_FAULT));
	else if (about->verdict && value_bool(&event->fields, about->verdict_only_if))
		evidence_add_precursor(
			evidence, evidence_failure(evidence, event, about->verdict, GUILT_FAULT));
	else
		add_warning(evidence, event);
}

/* Handlers abort, raise KeyboardInterrupt or crash. What they do is the signal's doing. */
static bool answers_signal(const struct evidence *evidence, const struct incident *failure)
{
	uint64_t told = evidence->told_to_end_ns;

	return told && failure->mono_ns >= told &&
	       (failure->guilt < GUILT_FAULT || failure->mono_ns - told < HANDLER_NS);
}

static bool is_giving_up(const struct incident *ending)
{
	return ending->guilt > GUILT_UNEXPLAINED_KILL && !(ending->flags & IN_OWN_CODE) &&
	       (incident_is(ending, "exit") || incident_is(ending, "abort") ||
		incident_is(ending, "exception") || incident_is(ending, "crash"));
}

/* A binding has turned the error into an exception, so the error is the cause. */
static void blame_raised_error(struct evidence *evidence, struct incident *ending)
{
	struct incident *error = evidence->swallowed;

	ending->kind = "mpi_error";
	ending->action.size = 0;
	headline_put_error(&ending->action, evidence->last_error.site);
	buf_puts(&ending->action, ", and did not catch the exception");
	evidence->sites.swallowed--;
	if (error->time == evidence->last_error.time) {
		char *exception = ending->json;

		ending->json = error->json;
		error->json = exception;
		incident_free(incident_take(&evidence->swallowed));
	}
}

static void link_to_last_error(struct evidence *evidence, struct incident *ending)
{
	struct error_site *site = evidence->last_error.site;
	bool is_raised = site && incident_is(ending, "exception") && ending->caller &&
			 !strcmp(ending->caller, site_caller(site) ?: "") &&
			 evidence->last_error.time <= ending->time;

	if (!is_raised && (!site || evidence->last_error.tid != ending->tid ||
			   !is_within(evidence->last_error.time, ending->time, REACTION_NS)))
		return;
	site->ended_job = evidence->gave_up_on_error = true;
	if (evidence->swallowed->time == evidence->last_error.time)
		evidence->swallowed->flags |= ENDED_JOB;
	if (is_raised) {
		blame_raised_error(evidence, ending);
	} else {
		buf_puts(&ending->action, ", just after it had ");
		headline_put_error(&ending->action, site);
	}
	ending->guilt = MIN(ending->guilt, evidence->last_error.guilt);
}

static struct incident *look_behind(struct evidence *evidence, struct incident *ending)
{
	if (evidence->precursor && evidence->precursor->time <= ending->time &&
	    ending->time <= evidence->precursor_time + SLOW_REACTION_NS) {
		incident_free(ending);
		return incident_take(&evidence->precursor);
	}
	link_to_last_error(evidence, ending);
	if (is_within(evidence->peer_lost_at, ending->time, SLOW_REACTION_NS) ||
	    (evidence->last_error.guilt == VICTIM_OF_PEER &&
	     is_within(evidence->last_error.time, ending->time, SLOW_REACTION_NS)))
		ending->guilt = VICTIM_OF_PEER;
	return ending;
}

/* A prompt, or C code, prints an exception and goes on. A rank that gives up finalizes or ends. */
static bool outlived_exception(const struct evidence *evidence, const struct life *life)
{
	const struct incident *exit = evidence->exit;

	return incident_is(evidence->failure, "exception") &&
	       (!exit || exit->guilt == LEFT_QUIETLY ||
		(!life->finalized && exit->time > evidence->failure->time + SLOW_REACTION_NS));
}

struct incident *evidence_judge(struct evidence *evidence, const struct life *life, bool has_ended)
{
	struct incident *ending;

	if (evidence->failure && has_ended && outlived_exception(evidence, life))
		incident_keep_first(&evidence->warning, incident_take(&evidence->failure));
	if (evidence->failure && !answers_signal(evidence, evidence->failure))
		ending = incident_take(&evidence->failure);
	else
		ending = incident_take(&evidence->exit);
	if (ending && is_giving_up(ending))
		ending = look_behind(evidence, ending);
	incident_keep_first(&evidence->warning, incident_take(&evidence->precursor));
	if (ending && ending->guilt == GUILT_DOUBTFUL && !incident_is(ending, "killed"))
		liken_by_words(ending);
	if (ending)
		ending->flags |= (life->seen_from_start && !life->uses_runtime ? BEFORE_MPI : 0) |
				 (life->has_mpi_launcher ? MEANT_FOR_MPI : 0) |
				 (life->has_torchrun ? UNDER_TORCHRUN : 0);
	return ending;
}

void evidence_free(struct evidence *evidence)
{
	incident_free(evidence->failure);
	incident_free(evidence->exit);
	incident_free(evidence->swallowed);
	incident_free(evidence->warning);
	incident_free(evidence->precursor);
	sites_free(&evidence->sites);
}

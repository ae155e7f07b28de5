/* SPDX-License-Identifier: BSD-3-Clause */
/* hca-model: runs a command with two modelled adapters, or gets and sets their values. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hca_model.h"
#include "launcher/launcher.h"
#include "port/cable.h"

/* As a shell reports them. */
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

static const char usage[] =
	"usage: test/hca/run [OPTION...] COMMAND...\n"
	"  --profile NAME             the kind of adapter, such as switchdev or connectx-7\n"
	"  --set [ADAPTER.]NAME=VALUE change a setting of one adapter, or of both\n"
	"  --tap ADAPTER=INTERFACE    plug an adapter into a new TAP device\n"
	"  --capture FILE             write the frames on the cables to a pcap file\n"
	"  --share NAME               use the same adapters as the other runs with this name\n"
	"inside a run:\n"
	"  hca-model get ADAPTER [NAME]\n"
	"  hca-model set ADAPTER NAME=VALUE...\n";

static const struct option options[] = {
	{"profile", required_argument, NULL, 'p'}, {"set", required_argument, NULL, 's'},
	{"tap", required_argument, NULL, 't'},	   {"capture", required_argument, NULL, 'c'},
	{"share", required_argument, NULL, 'n'},   {"preload", required_argument, NULL, 'l'},
	{"help", no_argument, NULL, 'h'},	   {0},
};

static int
misuse(void)
{
	fputs(usage, stderr);
	return 2;
}

static int
get(const struct port *port, const char *name)
{
	if (name) {
		printf("%" PRIu64 "\n", port_read(port, port_value_by_name(name)));
		return 0;
	}
	for (enum port_value value = 0; value < PORT_VALUES; value++)
		printf("%s=%" PRIu64 "\n", port_value_name(value), port_read(port, value));
	return 0;
}

static int
set(struct port *port, char **assignments)
{
	for (; *assignments; assignments++)
		setting_apply(port, *assignments);
	return 0;
}

static void
apply_option(int option, char *argument)
{
	char *rest = strchr(argument, option == 't' ? '=' : '.');
	int ret;

	if (option == 'c') {
		ret = cable_capture(argument);
		if (ret)
			model_fail("cannot capture to %s: %s", argument, strerror(-ret));
	} else if (option == 's' && !rest) {
		for (int i = 0; i < PORT_COUNT; i++)
			setting_apply(port_get(i), argument);
	} else if (option == 's' || option == 't') {
		if (!rest)
			model_fail("'%s' is not ADAPTER=INTERFACE", argument);
		*rest++ = '\0';
		(option == 's' ? setting_apply : tap_attach)(adapter_named(argument), rest);
	}
}

static void
create_adapters(const char *profile)
{
	int ret = world_create();

	if (ret)
		model_fail("cannot make the run's state: %s", strerror(-ret));
	profile_apply(profile);
}

/* Passes on the signals that were sent to the launcher. Those of a terminal reach both anyway. */
static int
wait_for(pid_t child, const sigset_t *signals)
{
	siginfo_t signal;
	int status;

	while (waitpid(child, &status, WNOHANG) != child)
		if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    signal.si_code == SI_USER)
			kill(child, signal.si_signo);
	if (world_get()->failed)
		return HCA_MODEL_VIOLATION_STATUS;
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

static pid_t
start(char **command, const sigset_t *mask)
{
	pid_t child = fork();

	if (child < 0)
		model_fail("cannot fork: %s", strerror(errno));
	if (child > 0)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);
	dprintf(STDERR_FILENO, "hca model: cannot run %s: %s\n", command[0], strerror(errno));
	_exit(STATUS_NOT_FOUND);
}

static int
run(int argc, char **argv)
{
	static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
	const char *profile = "roce-off", *share = NULL;
	sigset_t signals, before;
	bool first;
	int option;

	while ((option = getopt_long(argc, argv, "+h", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option == '?')
			return misuse();
		if (option == 'p')
			profile = optarg;
		else if (option == 'n')
			share = optarg;
		else if (option == 'l')
			setenv("LD_PRELOAD", optarg, true);
	}
	if (optind == argc)
		return misuse();

	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof(awaited) / sizeof(awaited[0]); i++)
		sigaddset(&signals, awaited[i]);
	sigprocmask(SIG_BLOCK, &signals, &before);
	first = directory_enter(share);
	if (first)
		create_adapters(profile);
	sysfs_announce();
	/* The other options need the adapters. */
	optind = 1;
	while ((option = getopt_long(argc, argv, "+", options, NULL)) != -1)
		apply_option(option, optarg);
	for (int i = 0; first && i < PORT_COUNT; i++)
		sysfs_create(port_get(i));
	directory_ready();
	return wait_for(start(argv + optind, &before), &signals);
}

int
main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "run") == 0)
		return run(argc - 1, argv + 1);
	if ((argc == 3 || argc == 4) && strcmp(argv[1], "get") == 0)
		return get(adapter_named(argv[2]), argv[3]);
	if (argc > 3 && strcmp(argv[1], "set") == 0)
		return set(adapter_named(argv[2]), argv + 3);
	return misuse();
}

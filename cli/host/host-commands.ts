import { type Command, InvalidArgumentError, Option } from 'commander';
import { type AttachRule, parseAttachRule } from '../../agent/host/attach/attach-rules.ts';
import { httpUrl, parseSizeBytes } from '../../profile/control/settings.ts';
import { parseServiceName } from '../../profile/labels.ts';
import { SAMPLER_LIST } from '../../profile/profile-types.ts';
import { DAY_MS, parseDurationMs, SECOND_MS } from '../../profile/time.ts';
import { withApiAccess, withStreamAccess } from '../access-options.ts';
import { labelOption, logLevelOption, port, wholeNumber } from '../options.ts';

const MAX_PID = 2 ** 22;

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

function serverAddress(text: string): string {
  const [, host, portText = '4041'] = /^(\[[\da-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?$/i.exec(text) ?? [];
  if (host && Number(portText) > 0 && Number(portText) <= 65535) return `${host}:${portText}`;
  throw new InvalidArgumentError(
    "Use HOST:PORT with no scheme, such as localhost:4041. PORT is the server's gRPC port.",
  );
}

function serverOption(): Option {
  return new Option('--server <host:port>', "the server's gRPC address")
    .argParser(serverAddress)
    .default('127.0.0.1:4041');
}

function serviceOption(description: string): Option {
  return new Option('--service <name>', description).argParser(parseServiceName);
}

function agentOptionsOption(description = 'more agent options'): Option {
  return new Option('--options <agent-options>', `${description}, such as interval=20ms,window=5s`);
}

function spoolsOption(description: string): Option {
  return new Option('--spool <dir>', `${description}; may be repeated`)
    .argParser((path: string, paths: string[]) => (path ? [...paths, path] : paths))
    .default([], 'all on this host');
}

function exactThreadNamesOption(): Option {
  return new Option('--exact-thread-names', 'keep each thread apart, not just each pool; this multiplies stacks');
}

function allowProbesOption(): Option {
  return new Option('--allow-probes', "let the server's rules put probes, which rewrite bytecode, into JVMs");
}

function spoolMaxAgeMs(text: string): number {
  const ageMs = parseDurationMs(text);
  if (ageMs >= SECOND_MS && ageMs <= 14 * DAY_MS) return ageMs;
  throw new InvalidArgumentError('Use 1s to 14d: the server recognises a resent window only for so long.');
}

function addAgentCommand(program: Command): void {
  const addRules = (text: string, rules: AttachRule[]): AttachRule[] => [
    ...rules,
    ...text
      .split(/[;\n]/)
      .filter((rule) => rule.trim())
      .map(parseAttachRule),
  ];
  withStreamAccess(program.command('agent'))
    .description("run the host daemon, which delivers the profiles of this host's JVMs")
    .addOption(serverOption())
    .addOption(spoolsOption('collect only this spool, and the JVMs that --attach selects'))
    .addOption(labelOption('a label for every JVM that does not set it itself'))
    .addOption(
      new Option('--attach <rule>', 'load the agent into running JVMs that match; repeat it, or join rules with ";"')
        .argParser(addRules)
        .default([], 'none'),
    )
    .addOption(agentOptionsOption('agent options for the JVMs that it attaches to'))
    .option(
      '--state <dir>',
      'where undelivered windows wait (default: the first --spool, else /var/lib/fleetflame for root, else ~/.local/state/fleetflame)',
    )
    .option('--spool-limit <size>', 'drop the oldest undelivered windows past this size (default: 1GB)', parseSizeBytes)
    .option('--spool-max-age <duration>', 'drop undelivered windows past this age (default: 14d)', spoolMaxAgeMs)
    .option('--wait <duration>', 'when told to stop, first deliver what is left for up to this long', parseDurationMs)
    .addOption(
      new Option('--kubernetes-node <name>', "in a DaemonSet: label JVMs by this node's pods").conflicts('spool'),
    )
    .option('--kubelet-pods <dir>', "the kubelet's folder of pods, for spools in emptyDirs", '/var/lib/kubelet/pods')
    .addOption(exactThreadNamesOption())
    .addOption(allowProbesOption())
    .addOption(logLevelOption())
    .addHelpText(
      'after',
      `
A rule is "all", or conditions joined by commas: KEY=PATTERN or KEY!=PATTERN.
KEY is service, command, user or pid, as "fleetflame ps" shows them; * stands for any text.
With --kubernetes-node, it may also be namespace or annotated (true or false).
${examples(
  'fleetflame agent --server profiles.internal:4041 --label env=prod',
  "fleetflame agent --attach 'service=checkout*' --attach 'user=kafka,command!=*Tool'",
)}`,
    )
    .action(async (flags) => (await import('./run-daemon.ts')).agentCommand(flags));
}

function attachLateOption(): Option {
  return new Option('--attach-late', 'attach to each JVM once it runs, for one that cannot start with an agent');
}

function addRecordCommand(program: Command): void {
  program
    .command('record')
    .description('run one command and profile its JVMs into one file, with no server')
    .argument('<command...>', 'java and its arguments, or a script that starts java')
    .requiredOption('-o, --output <file>', 'where to write it, as gzipped pprof; top, diff, export and import read it')
    .addOption(agentOptionsOption())
    .addOption(attachLateOption())
    .passThroughOptions()
    .addHelpText(
      'after',
      examples('fleetflame record --output tests.pb.gz -- mvn -o test', 'fleetflame top cpu --file tests.pb.gz'),
    )
    .action(async (command, flags) => (await import('./record.ts')).recordCommand(command, flags));
}

function addRunCommand(program: Command): void {
  withStreamAccess(program.command('run'))
    .description('run one command and profile the JVMs that it starts')
    .argument('<command...>', 'java and its arguments, or a script that starts java')
    .addOption(serviceOption('the service name (default: from OTEL_SERVICE_NAME, the jar or the main class)'))
    .addOption(serverOption())
    .addOption(labelOption('a label for the profile'))
    .addOption(agentOptionsOption())
    .addOption(
      new Option('--wait <duration>', 'after the command ends, how long to wait for a server that is away')
        .argParser(parseDurationMs)
        .default(5 * SECOND_MS, '5s'),
    )
    .option('--strict', 'end with 1, though the command succeeded, if nothing was profiled or some was not delivered')
    .option(
      '--url <url>',
      'the dashboard, for the link at the end (default: the address that the server gives)',
      httpUrl,
    )
    .addOption(attachLateOption())
    .addOption(exactThreadNamesOption())
    .addOption(allowProbesOption())
    .addOption(logLevelOption().default('error'))
    .passThroughOptions()
    .addHelpText(
      'after',
      `
The command keeps its streams and gets your signals, and its exit code becomes that of "run".
${examples(
  'fleetflame run --service checkout -- java -jar checkout.jar',
  'fleetflame run --service build --label version=1.4.2 --options interval=1ms -- ./gradlew --no-daemon test',
)}`,
    )
    .action(async (command, flags) => (await import('./run-program.ts')).runCommand(command, flags));
}

export function addHostCommands(program: Command): void {
  program
    .command('demo')
    .description('run a server, a daemon and a small fleet of JVMs to look at')
    .option('--http-port <port>', 'the port of the dashboard and the API; 0 picks a free one', port, 4040)
    .option('--grpc-port <port>', 'the port that daemons connect to; 0 picks a free one', port, 4041)
    .option('--data <dir>', 'keep the profiles here (default: a temporary folder, removed at the end)')
    .addOption(logLevelOption().default('warn'))
    .addHelpText('after', examples('fleetflame demo', 'fleetflame demo --http-port 8080 --data ./demo-data'))
    .action(async (flags) => (await import('../server/demo.ts')).demoCommand(flags));
  addRunCommand(program);
  addRecordCommand(program);
  addAgentCommand(program);
  program
    .command('agent-path')
    .description('print the path of the native agent, for -agentpath, or of one of its jars')
    .addOption(new Option('--otel', "the extension for OpenTelemetry's Java agent instead").conflicts('api'))
    .option('--api', 'the Java API instead, which names work that has no spans')
    .option('--copy-to <dir>', 'copy the agent and its jars there and print that path, which upgrades leave in place')
    .addHelpText(
      'after',
      `
Agent options: service=NAME, spool=DIR, types=${SAMPLER_LIST}, interval=10ms, window=10s,
probe=PATTERN, mode=auto|async|safepoint, label.KEY=VALUE.
A daemon ("fleetflame agent") on the same host delivers what the agent writes.
${examples(
  'java -agentpath:"$(fleetflame agent-path)"=service=checkout,label.env=prod -jar checkout.jar',
  'export OTEL_JAVAAGENT_EXTENSIONS="$(fleetflame agent-path --otel)"',
  'sudo fleetflame agent-path --copy-to /usr/local/lib/fleetflame',
)}`,
    )
    .action(async (flags) => (await import('./agent-path.ts')).agentPathCommand(flags));
  program
    .command('ps')
    .description("list this host's JVMs, and for each one that is not profiled, why")
    .addOption(spoolsOption('also look here for the details of profiled JVMs').default([], 'none'))
    .option('--json', 'print JSON')
    .addHelpText('after', examples('sudo fleetflame ps', 'fleetflame ps --json'))
    .action(async (flags) => (await import('./ps.ts')).psCommand(flags));
  program
    .command('attach')
    .description('load the agent into a running JVM; a daemon on this host then delivers its profile')
    .argument('<pid>', 'the JVM, as "fleetflame ps" shows it', wholeNumber(1, MAX_PID))
    .addOption(serviceOption('the service name (default: as "fleetflame ps" shows it)'))
    .addOption(labelOption('a label for the profile'))
    .option('--spool <dir>', 'where the agent writes, as the JVM sees it (default: /tmp/fleetflame-UID)')
    .addOption(agentOptionsOption())
    .addHelpText(
      'after',
      examples('fleetflame attach 4211', 'fleetflame attach 4211 --service checkout --label env=prod'),
    )
    .action(async (pid, flags) => (await import('./attach-jvm.ts')).attachCommand(pid, flags));
  withApiAccess(program.command('allow-attach'), 'admin')
    .description('let daemons attach to a service again, after one of its JVMs died during an attach')
    .argument('<service>', 'as the Agents page shows it')
    .addHelpText('after', examples('fleetflame allow-attach checkout'))
    .action(async (service, flags) => (await import('./attach-jvm.ts')).allowAttachCommand(service, flags));
}

import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { findAgentOptions } from '../agent-options.ts';
import { attempt } from '../folder.ts';
import { filesOfProcess, NAMING_PROPERTIES, nameBehindLauncher } from '../identity/launchers.ts';
import { readOpenManifest } from '../identity/manifest.ts';
import { chosenName, serviceName } from '../identity/service-name.ts';
import {
  classPathOf,
  namingProperty,
  optionValue,
  parseJavaLaunch,
  splitOptions,
  tmpFolderOf,
} from './java-arguments.ts';
import { MAX_PERF_DATA_BYTES, parsePerfData } from './perf-data.ts';
import { type ProcessId, type ProcessStat, readProcFile, readStatus, threadNames } from './proc.ts';
import { readInProcess } from './process-files.ts';

/** A JVM as seen from outside. */
export interface Jvm extends ProcessId {
  innerPid: number;
  uid: number;
  gid: number;
  user: string;
  /** `hidden`: a process named java that this user may not look into. */
  kind: 'hotspot' | 'openj9' | 'hidden';
  service: string;
  command: string;
  javaVersion: string;
  /** The JVM's options. They may hold secrets, and never leave this process. */
  options: string[];
  /** What the JVM itself says, if it publishes counters. */
  acceptsAttach?: boolean;
  /** Paths, as it sees them. `perfDataPath` is empty if it publishes no counters. */
  tmpFolder: string;
  perfDataPath: string;
  libc: string;
  /** `idle`: the library is loaded, but refused to start. */
  agent: 'absent' | 'idle' | 'running';
  /** The `spool` in its `-agentpath`, if any. */
  spool: string;
}

const AGENT_THREAD = 'fleetflame';
const SOURCE_LAUNCHER = /^(?:jdk\.compiler\/)?com\.sun\.tools\.javac\.launcher\.\w+ /;

function mappedFiles(maps: string): { all: string[]; code: string[] } {
  const all = new Set<string>();
  const code = new Set<string>();
  for (const line of maps.split('\n')) {
    const start = line.indexOf('/');
    if (start < 0) continue;
    const path = line.slice(start).replace(/ \(deleted\)$/, '');
    all.add(path);
    if (line[line.indexOf(' ') + 3] === 'x') code.add(path);
  }
  return { all: [...all], code: [...code] };
}

function readEnvironment(pid: number): Map<string, string> {
  const entries = (readProcFile(pid, 'environ') ?? '').split('\0');
  return new Map(entries.map((entry) => [entry.split('=', 1)[0], entry.slice(entry.indexOf('=') + 1)]));
}

function userName(uid: number): string {
  const accounts = attempt(() => readFileSync('/etc/passwd', 'utf8')) ?? '';
  return new RegExp(`^([^:\n]+):[^:\n]*:${uid}:`, 'm').exec(accounts)?.[1] ?? String(uid);
}

/** Nothing if the process is not a JVM. Only reads: the process is not disturbed. */
export async function inspectJvm({ pid, startTicks, name }: ProcessStat): Promise<Jvm | undefined> {
  const maps = readProcFile(pid, 'maps');
  if (maps === undefined ? name !== 'java' : !maps.includes('/libjvm.so')) return undefined;
  const files = mappedFiles(maps ?? '');
  const library = (pattern: RegExp): string | undefined => files.code.find((path) => pattern.test(basename(path)));
  const status = readStatus(pid);
  if (!status || status.isThread || (maps !== undefined && !library(/^libjvm\.so$/))) return undefined;
  const { uid, gid, innerPid } = status;

  const mappedPath = files.all.find((path) => /\/hsperfdata_[^/]*\/\d+$/.test(path));
  const perfData = mappedPath && attempt(() => readInProcess(pid, mappedPath, MAX_PERF_DATA_BYTES));
  const perfDataPath = perfData ? mappedPath : '';
  const counters = parsePerfData(perfData || Buffer.alloc(0));
  const environment = readEnvironment(pid);
  const commandLine = (readProcFile(pid, 'cmdline') ?? '').split('\0');
  const launch = parseJavaLaunch(commandLine, environment);
  // The counters also hold what argument files gave, but cut long text and lose quotes.
  const options = [...splitOptions(counters.get('java.rt.vmArgs') ?? ''), ...launch.options];
  const [countedCommand] = (counters.get('sun.rt.javaCommand') ?? '').replace(SOURCE_LAUNCHER, '').split(' ', 1);
  const command = launch.command || countedCommand;

  const agentOptions = findAgentOptions(options);
  const manifest = (await readOpenManifest(pid, command, uid)) ?? {};
  const classPath = counters.get('java.property.java.class.path') ?? classPathOf(commandLine, environment);
  const properties = Object.fromEntries(
    NAMING_PROPERTIES.map((property) => [property, namingProperty(property, options, commandLine, environment)]),
  );
  // These two name any JVM that is attached to, but only a launcher's if it started with the agent.
  const whenAttaching = (property: string): string => (agentOptions ? '' : optionValue(options, `-D${property}=`));
  const clues = {
    service: agentOptions?.get('service') || whenAttaching('otel.service.name'),
    otelServiceName: environment.get('OTEL_SERVICE_NAME') ?? '',
    otelResourceAttributes: environment.get('OTEL_RESOURCE_ATTRIBUTES') ?? '',
    applicationName: whenAttaching('spring.application.name'),
    javaCommand: command,
  };
  if (!chosenName(clues)) {
    const program = { javaCommand: command, classPath, properties };
    clues.applicationName ||= await nameBehindLauncher(program, manifest, filesOfProcess(pid));
  }
  const hasLibrary = library(/fleetflame/) !== undefined;
  const idleOrAbsent = hasLibrary ? 'idle' : 'absent';
  const visibleKind = library(/^libj9vm/) ? 'openj9' : 'hotspot';
  const capabilities = counters.get('sun.rt.jvmCapabilities');
  return {
    pid,
    startTicks,
    innerPid,
    uid,
    gid,
    command,
    options,
    perfDataPath,
    tmpFolder: tmpFolderOf(options, perfDataPath),
    user: userName(uid),
    kind: maps === undefined ? 'hidden' : visibleKind,
    service: serviceName(clues, manifest).valid,
    javaVersion: counters.get('java.property.java.version') ?? '',
    acceptsAttach: capabilities ? capabilities.startsWith('1') : undefined,
    libc: library(/^(ld-musl-|libc\.musl-)/) ?? library(/^libc(\.so|-[\d.]+\.so)/) ?? '',
    agent: hasLibrary && threadNames(pid).has(AGENT_THREAD) ? 'running' : idleOrAbsent,
    spool: agentOptions?.get('spool') ?? '',
  };
}

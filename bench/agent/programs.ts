import { Agent, get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { packagePath } from '../../runtime/package.ts';
import { mavenJar, unpacked } from '../../test/support/jdks.ts';
import { compileFolder, type Jvm, type JvmOptions, startJvm } from '../../test/support/jvm.ts';

const JETTY_JARS = [
  ...['server', 'servlet', 'security', 'http', 'io', 'util', 'util-ajax'].map(
    (part) => `org.eclipse.jetty:jetty-${part}:9.4.57.v20241219`,
  ),
  'javax.servlet:javax.servlet-api:3.1.0',
];
// 200,000 lines with no dependencies, which every JDK can compile.
const JAVAC_INPUT = 'org.apache.commons:commons-math3:3.6.1:jar:sources';
const CONNECTIONS = 8;
export const LONGEST_RUN_MS = 1_800_000;

type Launch = Omit<JvmOptions, 'command'>;

/** A real program, kept busy until its JVM is stopped. */
export interface Program {
  name: string;
  start(options: Launch): Promise<Jvm>;
}

/** The class path of bench/agent/programs. Its first entry also holds libmeter.so. */
export async function programsClassPath(): Promise<string[]> {
  const jars: string[] = [];
  for (const coordinates of JETTY_JARS) jars.push(await mavenJar(coordinates));
  return [await compileFolder(packagePath('bench/agent/programs'), jars), ...jars];
}

export const javac: Program = {
  name: 'javac',
  async start(options) {
    const sources = await unpacked(await mavenJar(JAVAC_INPUT), 'org', 'commons-math3');
    const command = ['Compile', `${LONGEST_RUN_MS / 1000}`, sources, '-proc:none', '-nowarn'];
    return startJvm({ timeoutMs: LONGEST_RUN_MS, ...options, command });
  },
};

/** Asks again as soon as it is answered, until the server is gone. */
function keepAsking(port: number, agent: Agent, query: number): void {
  const target = { host: '127.0.0.1', port, path: `/?q=${query % 100}`, headers: { 'accept-encoding': 'gzip' }, agent };
  get(target, (response) => {
    if (response.statusCode !== 200) throw new Error(`Jetty answered ${response.statusCode}`);
    response.resume().on('end', () => keepAsking(port, agent, query + 1));
  }).on('error', () => agent.destroy());
}

export const jetty: Program = {
  name: 'Jetty',
  async start(options) {
    const classPath = await programsClassPath();
    const jvm = await startJvm({ timeoutMs: LONGEST_RUN_MS, ...options, classPath, command: ['Shop'] });
    await jvm.printed(' ready');
    const port = Number(/port (\d+)/.exec(jvm.stdout)?.[1]);
    for (let i = 0; i < CONNECTIONS; i++) keepAsking(port, new Agent({ keepAlive: true }), i * 13);
    return jvm;
  },
};

/** Lets a program run for a while. Throws if it ends sooner. */
export async function keepRunning(jvm: Jvm, seconds: number): Promise<void> {
  const status = await Promise.race([jvm.exited, sleep(seconds * 1000)]);
  if (status !== undefined) throw new Error(`The JVM ended with ${status}:\n${jvm.stdout}${jvm.stderr}`);
}

import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { jarsOf } from '../../bench/real/programs.ts';
import { ceilTo, formatTime, SECOND_MS, WINDOW_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { testDaemon } from '../host/support.ts';
import { mavenJar, unpacked } from '../support/jdks.ts';
import { compileFolder, startJvm } from '../support/jvm.ts';
import { freePort, Process, temporaryFolder } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';

const cwd = temporaryFolder();
const QUICK_START = ['-Xmx256m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];

/** The first broker is the controller too. */
function settingsFile(id: number, [controller, ...brokers]: string[]): string {
  const settings = [
    `node.id=${id}`,
    `process.roles=broker${id === 1 ? ',controller' : ''}`,
    `listeners=PLAINTEXT://${brokers[id - 1]}${id === 1 ? `,CONTROLLER://${controller}` : ''}`,
    'controller.listener.names=CONTROLLER',
    `controller.quorum.voters=1@${controller}`,
    `log.dirs=${join(cwd, `logs-${id}`)}`,
    'log.cleaner.dedupe.buffer.size=2000000',
  ];
  const file = join(cwd, `${id}.properties`);
  writeFileSync(file, settings.join('\n'));
  return file;
}

async function kafkaSources(): Promise<string> {
  const [, version] = /<version>(\d+\.[^<]+)/.exec(readFileSync(packagePath('bench/real/kafka/pom.xml'), 'utf8'));
  const jar = await mavenJar(`org.apache.kafka:kafka-clients:${version}:jar:sources`);
  return unpacked(jar, 'org', `kafka-clients-${version}-sources`);
}

let jars: string[];
let classes: string;

beforeAll(async () => {
  jars = await jarsOf('kafka');
  classes = await compileFolder(packagePath('test/interop/kafka'), jars);
  symlinkSync(await kafkaSources(), join(cwd, 'kafka'));
});

test("the guide's commands find which of three brokers spiked, when, in which pool and in which line", async () => {
  const server = await startOnPostgres();
  onTestFinished(() => server.stop());
  const addresses = await Promise.all([0, 1, 2, 3].map(async () => `127.0.0.1:${await freePort()}`));
  const files = [1, 2, 3].map((id) => settingsFile(id, addresses));
  const launch = { classPath: [classes, ...jars], jvmArgs: QUICK_START };
  const clients = await startJvm({ ...launch, command: ['Clients', addresses[1], ...files] });
  await clients.printed('formatted');
  for (const [index, file] of files.entries()) {
    const spool = temporaryFolder();
    await startJvm({ ...launch, command: ['kafka.Kafka', file], agent: `service=kafka,spool=${spool},window=2s` });
    await testDaemon(server.grpcAddress, spool, { labels: { host: `broker-${index + 1}` } });
  }
  await clients.printed('ready');

  // One quiet step of the timeline, and then one busy one.
  const [quietMs, fromMs, toMs] = [0, 1, 2].map((step) => ceilTo(Date.now(), WINDOW_MS) + step * WINDOW_MS);
  clients.child.stdin.write(`${fromMs} ${toMs - SECOND_MS}\n`);
  await sleep(toMs - Date.now());
  const later = { query: 'cpu{service_name="kafka"}', from: toMs, splitBy: 'host' };
  await expect.poll(async () => (await server.get('timeline', later)).series).toHaveLength(3);

  // The brokers' own start is no part of the question.
  const env = {
    FLEETFLAME_URL: server.url,
    FLEETFLAME_FROM: `${quietMs}`,
    PATH: `${packagePath('bin')}:${process.env.PATH}`,
  };
  const bash = async (script: string) => {
    const shell = new Process('bash', ['-ec', script], { cwd, env });
    expect(await shell.exited, shell.stderr).toBe(0);
    return shell.stdout;
  };
  const guide = readFileSync(packagePath('docs/terminal.md'), 'utf8');
  const [survey, choice, ...steps] = Array.from(guide.matchAll(/```sh\n(.*?)```/gs), ([, text]) => text);
  const peakIn = (table: string) => /(?:HOST|POOL)\n.* (\S+Z) +(\S+Z) +\S+ +(\S+)\n/.exec(table).slice(1);
  const spike = [fromMs, toMs].map((timeMs) => formatTime(timeMs));

  const surveyed = await bash(survey);
  expect(surveyed).toMatch(/^host +3 +broker-1, broker-2, broker-3$/m);
  expect(peakIn(surveyed)).toEqual([...spike, 'broker-2']);
  const chosen = choice.replace(/--from \S+Z --to \S+Z/, `--from ${spike[0]} --to ${spike[1]}`);
  const [pools, lines, callers] = await Promise.all(steps.map((step) => bash(chosen + step)));
  expect(peakIn(pools)).toEqual([...spike, 'data-plane-kafka-request-handler-N']);
  expect(lines).toMatch(/Utils\.writeTo\n(?:.*\n){1,3}.* [5-9]\d\.\d% +\d+ +out\.write\(/);
  expect(callers).toMatch(/CALLER\n.*DefaultRecord\.writeTo\n/);
});

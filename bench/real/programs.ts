import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { request } from 'undici';
import { packagePath } from '../../runtime/package.ts';
import { CACHE } from '../../scripts/conda.ts';
import { mavenJar, OPENTELEMETRY_AGENT } from '../../test/support/jdks.ts';
import { execute, folderOnce, type Jvm, startJvm } from '../../test/support/jvm.ts';
import { freePort, temporaryFolder } from '../../test/support/process.ts';
import { javac, LONGEST_RUN_MS, type Program } from '../agent/programs.ts';

const SHOPPERS = 6;
const WORDS = 'oak steel linen red small lamp desk chair shelf mug kettle rug'.split(' ');

/** Fetches the jars that a folder's pom.xml lists. */
export async function jarsOf(name: string): Promise<string[]> {
  const pom = packagePath('bench/real', name, 'pom.xml');
  const version = /<version>(\d+\.[^<]+)/.exec(readFileSync(pom, 'utf8'))?.[1];
  const jars = await folderOnce(join(CACHE, 'maven', `${name}-${version}`), (folder) =>
    execute('mvn', ['-q', '-B', '-f', pom, 'dependency:copy-dependencies', `-DoutputDirectory=${folder}`]),
  );
  return [`${jars}/*`];
}

/** Compiles a folder's Java files against its jars and `ownJars`. */
export async function classPathOf(name: string, ownJars: string[] = []): Promise<string[]> {
  const sources = packagePath('bench/real', name);
  const classes = temporaryFolder();
  const files = readdirSync(sources).filter((file) => file.endsWith('.java'));
  const libraries = [...(await jarsOf(name)), ...ownJars];
  await execute('javac', ['-parameters', '-g', '-cp', libraries.join(':'), '-d', classes, ...files], { cwd: sources });
  return [classes, ...libraries];
}

/** Browses, searches and orders until the service is gone. A few requests are for nothing, or are not valid. */
export async function shop(origin: string, jvm: Jvm, awaitTurn?: () => Promise<void>): Promise<void> {
  const word = (): string => WORDS[randomInt(WORDS.length)];
  const customer = (): string => `customer${randomInt(5000)}@shop.example`;
  const line = (): object => ({ product: 1 + randomInt(1000), quantity: randomInt(50) === 0 ? 0 : 1 + randomInt(3) });
  const visits: [weight: number, visit: () => [path: string, body?: object]][] = [
    [8, () => [`/products/${1 + randomInt(1020)}`]],
    [4, () => [`/categories/${word()}?page=${randomInt(4)}`]],
    [3, () => [`/search?q=${word()}`]],
    [2, () => ['/orders', { customer: customer(), lines: Array.from({ length: 1 + randomInt(4) }, line) }]],
    [2, () => [`/orders?customer=${customer()}`]],
    [1, () => [`/report?least=${randomInt(100)}`]],
  ];
  const mix = visits.flatMap(([weight, visit]) => Array<typeof visit>(weight).fill(visit));
  while (jvm.isRunning) {
    await awaitTurn?.();
    const [path, body] = mix[randomInt(mix.length)]();
    const post = body && {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { 'content-type': 'application/json' },
    };
    await request(origin + path, post).then(
      (response) => response.body.dump(),
      () => jvm.exited,
    );
  }
}

/** Takes what OpenTelemetry's agent exports, and drops it. Returns its URL. */
export async function startCollector(): Promise<string> {
  const collector = createServer((posted, response) => posted.resume().on('end', () => response.end()));
  await once(collector.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(collector.address() as AddressInfo).port}`;
}

const spring: Program = {
  name: 'spring',
  async start(options) {
    const port = await freePort();
    const jvm = await startJvm({
      ...options,
      timeoutMs: LONGEST_RUN_MS,
      classPath: await classPathOf('spring'),
      jvmArgs: ['-Xmx1g', `-javaagent:${await mavenJar(OPENTELEMETRY_AGENT)}`],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: await startCollector() },
      command: ['store.Store', '--server.address=127.0.0.1', `--server.port=${port}`, '--logging.level.root=error'],
    });
    await jvm.printed('stocked');
    for (let shopper = 0; shopper < SHOPPERS; shopper++) void shop(`http://127.0.0.1:${port}`, jvm);
    return jvm;
  },
};

const kafka: Program = {
  name: 'kafka',
  async start(options) {
    const [broker, controller] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const folder = temporaryFolder();
    const settings = {
      'process.roles': 'broker,controller',
      'node.id': 1,
      listeners: `PLAINTEXT://${broker},CONTROLLER://${controller}`,
      'controller.listener.names': 'CONTROLLER',
      'controller.quorum.voters': `1@${controller}`,
      'log.dirs': join(folder, 'logs'),
      'log.segment.bytes': 8 << 20,
      'log.retention.bytes': 16 << 20,
      'log.retention.check.interval.ms': 10_000,
      'num.partitions': 6,
      'offsets.topic.replication.factor': 1,
      'transaction.state.log.replication.factor': 1,
      'transaction.state.log.min.isr': 1,
    };
    const file = join(folder, 'server.properties');
    writeFileSync(
      file,
      Object.entries(settings)
        .map(([key, value]) => `${key}=${value}\n`)
        .join(''),
    );
    const launch = { jdk: options.jdk, classPath: await classPathOf('kafka'), timeoutMs: LONGEST_RUN_MS };
    const format = ['kafka.tools.StorageTool', 'format', '--cluster-id', 'ZmxlZXRmbGFtZS1iZW5jaA', '--config', file];
    const formatter = await startJvm({ ...launch, command: format });
    if ((await formatter.exited) !== 0) throw new Error(formatter.stdout + formatter.stderr);
    const jvm = await startJvm({ ...options, ...launch, jvmArgs: ['-Xmx1g'], command: ['kafka.Kafka', file] });
    const traffic = await startJvm({ ...launch, command: ['Traffic', broker] });
    void jvm.exited.then(() => traffic.stop());
    void traffic.exited.then(() => {
      if (jvm.isRunning) throw new Error(`Kafka's clients have ended:\n${traffic.stderr}`);
    });
    return jvm;
  },
};

export const REAL_PROGRAMS = [spring, kafka, javac];

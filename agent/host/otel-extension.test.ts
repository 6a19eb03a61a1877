import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { defaultJdk } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import { addOtelExtension } from './otel-extension.ts';

const JAR = '/ff/fleetflame-otel.jar';
const AGENT = '-javaagent:/lib/opentelemetry-javaagent.jar';
const OPTION = '-Dotel.javaagent.extensions=';

function fileOf(name: string, text: string): string {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, text);
  return path;
}

function launched(command: string[], environment: NodeJS.ProcessEnv = {}, findJar = () => JAR) {
  return addOtelExtension({ command, environment }, findJar, temporaryFolder());
}

test('a command with no agent, or with another, is left alone', async () => {
  for (const command of [
    ['java', '-jar', 'a.jar'],
    ['java', '-javaagent:/otel/jacoco.jar', 'Main'],
  ]) {
    expect(await launched(command, { OTEL_SERVICE_NAME: 'a' })).toEqual({
      command,
      environment: { OTEL_SERVICE_NAME: 'a' },
    });
  }
});

test('the agent is seen in arguments, variables, option files and scripts, and by its manifest', async () => {
  const folder = temporaryFolder();
  const manifest = fileOf('manifest', 'Premain-Class: io.opentelemetry.javaagent.OpenTelemetryAgent\n');
  execFileSync(join(defaultJdk().home, 'bin/jar'), ['cfm', 'my tracer.jar', manifest], { cwd: folder });
  const launches: [string[], NodeJS.ProcessEnv?][] = [
    [['java', AGENT, 'Main']],
    [['java', `-javaagent:${folder}/my tracer.jar=a=b`, 'Main']],
    [['java', 'Main'], { JAVA_TOOL_OPTIONS: `-Xmx1g "-javaagent:${folder}/my tracer.jar" -ea` }],
    [['java', `@${fileOf('options', `-ea\n${AGENT}\n`)}`, 'Main']],
    [['bin/start'], { JAVA_OPTS: `${AGENT} -ea` }],
    [['sh', '-c', `exec java ${AGENT} Main`]],
    [[fileOf('start', '#!/bin/sh\nexec java -javaagent:"$OTEL_JAR" Main\n')]],
  ];
  for (const [command, environment] of launches) {
    expect(await launched(command, environment)).toEqual({
      command,
      environment: { ...environment, OTEL_JAVAAGENT_EXTENSIONS: JAR },
    });
  }
});

test("the user's own extensions stay, wherever they were given, and a second pass adds nothing", async () => {
  const properties = fileOf(
    'otel.properties',
    '# otel.javaagent.extensions=no\notel.javaagent.extensions = a,\\\n  b\n',
  );
  const script = fileOf('start', `#!/bin/sh\nexec java ${AGENT} "${OPTION}my own.jar" Main\n`);
  const cases: [string[], NodeJS.ProcessEnv, object][] = [
    [['java', AGENT, `${OPTION}a`, 'Main'], {}, { command: ['java', AGENT, `${OPTION}${JAR},a`, 'Main'] }],
    [
      ['java', `${AGENT}=${OPTION.slice(2)}a;b=c`],
      {},
      { command: ['java', `${AGENT}=${OPTION.slice(2)}${JAR},a;b=c`] },
    ],
    [['java', AGENT], { OTEL_JAVAAGENT_EXTENSIONS: 'a' }, { environment: { OTEL_JAVAAGENT_EXTENSIONS: `a,${JAR}` } }],
    [
      ['java', AGENT],
      { JDK_JAVA_OPTIONS: `${OPTION}"a b" -ea` },
      { environment: { JDK_JAVA_OPTIONS: `${OPTION}${JAR},"a b" -ea` } },
    ],
    [
      ['java', AGENT, `-Dotel.javaagent.configuration-file=${properties}`],
      {},
      { environment: { OTEL_JAVAAGENT_EXTENSIONS: `a,b,${JAR}` } },
    ],
    [
      ['java', AGENT, `@${fileOf('options', `${OPTION}a\n`)}`],
      { _JAVA_OPTIONS: '-ea' },
      { environment: { _JAVA_OPTIONS: `-ea "${OPTION}a,${JAR}"` } },
    ],
    [[script], {}, { environment: { _JAVA_OPTIONS: `"${OPTION}my own.jar,${JAR}"` } }],
  ];
  for (const [command, environment, changes] of cases) {
    const once = await launched(command, environment);
    expect(once).toEqual({ command, environment, ...changes });
    expect(await launched(once.command, once.environment)).toEqual(once);
  }
});

test('a path that options cannot hold is copied to one that they can', async () => {
  const jar = fileOf('fleetflame-otel (1).jar', 'a jar');
  const { environment } = await launched(['java', AGENT], {}, () => jar);
  expect(environment.OTEL_JAVAAGENT_EXTENSIONS).toMatch(/^\S+\/fleetflame-otel\.jar$/);
});

test('where it cannot be added, the command is unchanged and the reason is given', async () => {
  const command = [fileOf('start', `#!/bin/sh\nexec java ${AGENT} ${OPTION}$HOME/a.jar Main\n`)];
  expect(await launched(command)).toEqual({
    command,
    environment: {},
    problem: expect.stringContaining('fleetflame agent-path --otel'),
  });
});

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isSelected, parseAttachRule } from './attach-rules.ts';
import { optionAgainstAgent } from './command-jvms.ts';
import { incompatibility, PORTABLE_NAME } from './compatibility.ts';
import { checkLoadReply } from './protocol.ts';

const JVM = { service: 'checkout-api', command: '/srv/checkout.jar', user: 'shop', pid: 42 };

test.each([
  ['all', true],
  ['*', true],
  ['checkout-api', true],
  ['checkout', false],
  [' Service = check*-a*i ', true],
  ['service=checkout-api*api', false],
  ['command=*.jar,user=shop', true],
  ['command=*.jar,user!=shop', false],
  ['pid=4', false],
])('the rule %j selects: %s', (rule, selected) => expect(isSelected([parseAttachRule(rule)], JVM)).toBe(selected));

test('no rule selects nothing', () => expect(isSelected([], JVM)).toBe(false));

test.each(['', 'name=x', 'service=', 'service=a,', 'service=~"a.*"'])('the rule %j is refused', (rule) =>
  expect(() => parseAttachRule(rule)).toThrow(/KEY is one of service/),
);

function elf(machine: number, ...glibcVersions: string[]): Buffer {
  const header = Buffer.alloc(20);
  header.write('\x7fELF\x02', 'latin1');
  header.writeUInt16LE(machine, 18);
  return Buffer.concat([header, Buffer.from(glibcVersions.map((version) => `\0GLIBC_${version}`).join(''))]);
}

test('the processor and the C library must suit the agent', () => {
  const library = elf(62, '2.2.5', '2.28', '2.4');
  const glibc = { executable: elf(62), libcPath: '/lib/libc.so.6', libc: elf(62, '2.28', '2.9') };
  const musl = { executable: elf(62), libcPath: '/lib/ld-musl-x86_64.so.1' };
  expect(incompatibility(library, glibc)).toBeUndefined();
  expect(incompatibility(library, { ...glibc, executable: elf(183) })).toMatch(/arm64.*built for x64/);
  expect(incompatibility(library, { ...glibc, libc: elf(62, '2.17') })).toMatch(/glibc 2\.17.*needs 2\.28/);
  expect(incompatibility(library, musl)).toMatch(/uses musl/);
  expect(incompatibility(Buffer.concat([library, Buffer.from(`\0${PORTABLE_NAME}\0`)]), musl)).toBeUndefined();
  expect(incompatibility(elf(62), musl)).toBeUndefined();
  expect(incompatibility(elf(62), glibc)).toMatch(/not built for glibc/);
});

test('only a status of 0 with a result of 0 is success', () => {
  for (const reply of ['0\n0\n', '0\nreturn code: 0\n']) checkLoadReply(reply);
  expect(() => checkLoadReply('0\nreturn code: 3\n')).toThrow(/spool/);
  expect(() => checkLoadReply('0\n/tmp/a.so was not loaded.\nno such file')).toThrow(/no such file/);
  expect(() => checkLoadReply('0\n5\n')).toThrow(expect.objectContaining({ refusal: 'unavailable' }));
  expect(() => checkLoadReply('101\n')).toThrow(/status 101/);
  expect(() => checkLoadReply('')).toThrow(/no answer/);
});

test('an option that does not go with an agent is found in arguments, variables, argument files and scripts', () => {
  const folder = mkdtempSync(join(tmpdir(), 'fleetflame.test.'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const auto = '-XX:+AutoCreateSharedArchive';
  writeFileSync(join(folder, 'arguments'), `-Xmx1g\r\n"${auto}"\r\n`);
  writeFileSync(join(folder, 'start'), `#!/bin/sh\n# ${auto}\nexec java -XX:ArchiveClassesAtExit="$A" Main\n`);
  const found = (line: string, environment = {}) => optionAgainstAgent(line.split(' '), environment);
  expect(found('java -XX:CRaCCheckpointTo=image Main')).toBe('-XX:CRaCCheckpointTo');
  expect(found('java -Xshare:dump')).toBe('-Xshare:dump');
  expect(found('java Main', { JDK_JAVA_OPTIONS: auto })).toBe(auto);
  expect(found(`java @${folder}/arguments Main`)).toBe(auto);
  expect(found(`java -XX:VMOptionsFile=${folder}/arguments Main`)).toBe(auto);
  expect(found('mvn test', { MAVEN_OPTS: `-Xmx1g ${auto}` })).toBe(auto);
  expect(found('start', { PATH: `/nowhere:${folder}` })).toBe('-XX:ArchiveClassesAtExit');
  expect(found(`java ${auto} -XX:-AutoCreateSharedArchive Main`)).toBeUndefined();
  expect(found(`java -XX:SharedArchiveFile=a.jsa Main ${auto}`, { MAVEN_OPTS: auto })).toBeUndefined();
});

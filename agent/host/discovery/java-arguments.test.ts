import { expect, test } from 'vitest';
import { flagState, optionValue, parseJavaLaunch, tmpFolderOf } from './java-arguments.ts';

test.each([
  ['java -Xmx1g -cp a.jar:b shop.Main secret', 'shop.Main'],
  ['/opt/jdk/bin/java --add-opens java.base/java.lang=ALL-UNNAMED -jar shop.jar secret', 'shop.jar'],
  ['java -p mods -m shop/shop.Main secret', 'shop/shop.Main'],
  ['java --source 17 Tool.java secret', 'Tool.java'],
  ['java @arguments secret', ''],
  ['keytool -storepass secret', ''],
])('the command of %j is %j', (line, command) =>
  expect(parseJavaLaunch(line.split(' '), new Map()).command).toBe(command),
);

test("variables add options, the strongest wins, and the program's arguments are none", () => {
  const environment = new Map([
    ['JAVA_TOOL_OPTIONS', '-Dname="two words" -XX:+A -XX:+B'],
    ['_JAVA_OPTIONS', '-XX:+C'],
  ]);
  const { options } = parseJavaLaunch('java -XX:-B -XX:-C Main -XX:+D'.split(' '), environment);
  expect(optionValue(options, '-Dname=')).toBe('two words');
  expect(['A', 'B', 'C', 'D'].map((flag) => flagState(options, flag))).toEqual([true, false, true, undefined]);
});

test.each([
  ['-Xmx1g', '/tmp/hsperfdata_shop/7', '/tmp'],
  ['-XX:AltTempDir=/scratch/', '', '/scratch'],
  ['-XX:AltTempDir=/link', '/scratch/hsperfdata_shop/7', '/scratch'],
  ['-XX:AltTempDir=/ignored', '/tmp/hsperfdata_shop/7', '/tmp'],
  ['-XX:AltTempDir=relative', '', '/tmp'],
])('with %s and counters in %j, the attach socket is in %s', (option, perfDataPath, folder) =>
  expect(tmpFolderOf([option], perfDataPath)).toBe(folder),
);

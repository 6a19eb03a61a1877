import { expect, test } from 'vitest';
import { libraryOf, originOf, packageOf, parsePrefixes } from './packages.ts';

test.each([
  ['java.util.HashMap.get', 'java', 'java.util', 'java.util', 'jdk'],
  ['java.util.concurrent.ForkJoinPool$WorkQueue.<init>', 'java', 'java.util.concurrent', 'java.util', 'jdk'],
  ['com.sun.tools.javac.Main.main', 'java', 'com.sun.tools.javac', 'com.sun.tools', 'jdk'],
  ['javax.servlet.http.HttpServlet.service', 'java', 'javax.servlet.http', 'javax.servlet', 'third-party'],
  ['org.apache.kafka.clients.Metadata.fetch', 'java', 'org.apache.kafka.clients', 'org.apache.kafka', 'third-party'],
  ['io.netty.channel.Channel.read', 'unknown', 'io.netty.channel', 'io.netty', 'third-party'],
  ['scala.collection.List.map', 'java', 'scala.collection', 'scala', 'third-party'],
  ['javafoo.Bar.run', 'java', 'javafoo', 'javafoo', 'own'],
  ['Split.scramble', 'java', '(default package)', '(default package)', 'own'],
  ['G1ParScanThreadState::trim_queue', 'jvm', '(jvm)', '(jvm)', 'runtime'],
  ['libc.so.6', 'unknown', '(native)', '(native)', 'runtime'],
  ['inflate.part.0', 'native', '(native)', '(native)', 'runtime'],
  ['[truncated]', 'marker', '[truncated]', '[truncated]', 'unattributed'],
] as const)('%s is placed', (name, kind, packageName, library, origin) => {
  expect(packageOf(name, kind)).toBe(packageName);
  expect(libraryOf(packageName)).toBe(library);
  expect(originOf(name, kind, [])).toBe(origin);
});

test('once own prefixes are given, they alone are own', () => {
  const own = parsePrefixes(' com.shop.*,org/apache/fork \r\n Main, ');
  expect(own).toEqual(['com.shop', 'org.apache.fork', 'Main']);
  const origins = [
    'com.shop.Cart.add',
    'com.shopping.List.add',
    'org.apache.fork.A.b',
    'Main$1.run',
    'java.io.File.list',
  ];
  expect(origins.map((name) => originOf(name, 'java', own))).toEqual(['own', 'third-party', 'own', 'own', 'jdk']);
});

import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../../test/support/process.ts';
import { SourceFiles } from './source-files.ts';

const outer = temporaryFolder();
const folder = join(outer, 'checkout');
for (const [path, text] of Object.entries({
  '../Secret.java': 'class Secret {}',
  'cart/src/main/java/com/shop/Cart.java': '\ufeff/*\npackage old;\n*/\r\npackage com.shop;\r\nclass Cart {}\r\n',
  'cart/target/generated-sources/com/shop/Cart.java': 'package com.shop;',
  'bank/src/main/java/com/bank/Cart.java': 'package com.bank;',
  'app/src/main/kotlin/Tax.kt': '@file:JvmName("Taxes")\npackage com.shop.tax',
  'core/src/main/scala/Log.scala': 'package kafka\npackage log',
  'one/src/main/java/com/shop/Twin.java': 'package com.shop;',
  'two/src/main/java/com/shop/Twin.java': 'package com.shop;',
  'gen/Writer.java': 'package com.shop.record ;\nclass Writer { String head = """\n  package made;\n"""; }',
  'gen/Wide.java': Buffer.from('\ufeffpackage com.shop;\r\n', 'utf16le'),
  'gen/Latin.java': Buffer.from('// \u00a9 Shop\rpackage com.shop;', 'latin1'),
  'Main.java': 'class Main {}',
  'passwords.txt': 'none',
})) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), text);
}
symlinkSync(join(outer, 'Secret.java'), join(folder, 'Secret.java'));
symlinkSync(outer, join(folder, 'up'));
const sources = new SourceFiles(folder);

test.each([
  ['com.shop.Cart$Line.add', 'Cart.java', 'cart/src/main/java/com/shop/Cart.java'],
  ['com.shop.Cart.add', undefined, 'cart/src/main/java/com/shop/Cart.java'],
  ['com.shop.tax.Taxes.rate', 'Tax.kt', 'app/src/main/kotlin/Tax.kt'],
  ['com.shop.tax.Tax.rate', undefined, 'app/src/main/kotlin/Tax.kt'],
  ['kafka.log.Cleaner.clean', 'Log.scala', 'core/src/main/scala/Log.scala'],
  ['com.shop.record.Writer.write', 'Writer.java', 'gen/Writer.java'],
  ['com.shop.Wide.run', 'Wide.java', 'gen/Wide.java'],
  ['com.shop.Latin.run', 'Latin.java', 'gen/Latin.java'],
  ['Main.main', 'Main.java', 'Main.java'],
])('%s, said to be in %s, is found', (name, file, path) => {
  expect(sources.find(name, file)).toEqual({ path, lines: expect.any(Array) });
});

test('lines are counted as a compiler counts them', () => {
  expect(sources.find('com.shop.Cart.add').lines).toEqual([
    '/*',
    'package old;',
    '*/',
    'package com.shop;',
    'class Cart {}',
  ]);
});

test('a file that is missing or ambiguous is said to be', () => {
  expect(sources.find('com.other.Cart.add').problem).toContain('not under');
  expect(sources.find('com.shop.Twin.run').problem).toMatch(/any of one\/.*, two\//);
  expect(() => new SourceFiles(join(outer, 'absent'))).toThrow('Give --source');
});

test('no name leads out of the folder, or to what is not source', () => {
  for (const file of ['Secret.java', '../Secret.java', join(outer, 'Secret.java'), 'up/Secret.java', 'passwords.txt'])
    expect(sources.find('Secret.run', file).lines, file).toBeUndefined();
});

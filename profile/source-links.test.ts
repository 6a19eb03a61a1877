import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkedRepository, sourceUrl } from './source-links.ts';

const CART = { name: 'com.shop.cart.Cart$Line.total', file: 'Cart.java', line: 42 };
const PATH = 'src/main/java/com/shop/cart/Cart.java';
const linkTo = (place, url = 'https://code.test/{path}', roots = [], revision = 'abc123') =>
  sourceUrl({ ...checkedRepository({ url, roots }), revision }, place);

test.each([
  ['https://github.com/acme/shop/', `https://github.com/acme/shop/blob/abc123/${PATH}#L42`],
  ['git@github.com:acme/shop.git', `https://github.com/acme/shop/blob/abc123/${PATH}#L42`],
  ['ssh://git@github.acme.test:22/acme/shop.git', `https://github.acme.test/acme/shop/blob/abc123/${PATH}#L42`],
  ['https://ci:secret@gitlab.com/acme/web/shop.git', `https://gitlab.com/acme/web/shop/-/blob/abc123/${PATH}#L42`],
  ['https://ann@bitbucket.org/acme/shop.git', `https://bitbucket.org/acme/shop/src/abc123/${PATH}#lines-42`],
  ['https://git.test/scm/web/shop.git', `https://git.test/projects/web/repos/shop/browse/${PATH}?at=abc123#42`],
  ['http://git.test/projects/W/repos/shop/browse', `http://git.test/projects/W/repos/shop/browse/${PATH}?at=abc123#42`],
  ['https://git.test/s?at={revision}&path=/{path}&line={line}', `https://git.test/s?at=abc123&path=/${PATH}&line=42`],
])('a line in %s has a link', (url, link) => {
  expect(linkTo(CART, url)).toBe(link);
});

test('a function links to its file, and a branch may have any name', () => {
  expect(linkTo({ name: CART.name }, 'https://github.com/acme/shop', [], 'fix/#1')).toBe(
    `https://github.com/acme/shop/blob/fix%2F%231/${PATH}`,
  );
});

test.each([
  [{ name: 'com.shop.PricesKt.round' }, 'src/main/kotlin/com/shop/Prices.kt'],
  [{ name: 'com.shop.Tax$rate$1.invoke', file: 'Prices.kt' }, 'src/main/kotlin/com/shop/Prices.kt'],
  [{ name: 'com.shop.Tax$$anon$1.apply', file: 'com/shop/Tax.scala' }, 'src/main/scala/com/shop/Tax.scala'],
  [{ name: 'Main.main' }, 'src/main/java/Main.java'],
  [{ name: 'com.shop.Cart$$Lambda.run' }, undefined],
  [{ name: 'com.shop.Cart$$SpringCGLIB$$0.add', file: '<generated>' }, undefined],
  [{ name: 'java.util.HashMap.get', file: 'HashMap.java' }, undefined],
  [{ name: 'io.netty.Loop.run', file: 'Loop.java' }, undefined],
  [{ name: 'libc.so.6' }, undefined],
  [{ name: '[thread: a.b.c]' }, undefined],
])('%j is in %s', (place, path) => {
  expect(linkTo(place)).toBe(path && `https://code.test/${path}`);
});

test('of several modules, the one with the longest prefix holds a class', () => {
  const roots = [
    { package: 'com.shop.*', folder: './app/src/main/{language}/' },
    { package: 'com/shop/cart', folder: 'cart\\src\\{subpackage}' },
    { package: 'kafka', folder: 'core/src' },
  ];
  const names = ['com.shop.carton.Box.fold', 'com.shop.cart.tax.Rate.of', 'kafka.Log.append', 'org.other.Tool.run'];
  expect(names.map((name) => linkTo({ name }, undefined, roots)?.slice('https://code.test/'.length))).toEqual([
    'app/src/main/java/com/shop/carton/Box.java',
    'cart/src/tax/Rate.java',
    'core/src/kafka/Log.java',
    undefined,
  ]);
});

test.each([
  ['javascript:alert(1)//{path}', [], 'http or https'],
  ['file:///{path}', [], 'http or https'],
  ['https://{path}', [], 'http or https'],
  ['https://git.test/acme/shop', [], 'give a template'],
  ['https://github.com/acme/shop/tree/main/cart', [], 'front page'],
  ['https://gitlab.com/acme/shop/-/tree/main', [], 'front page'],
  ['https://git.test/{path}#{lines}', [], 'has "{lines}"'],
  ['https://git.test/{path}', [{ package: 'a b', folder: '' }], 'not a package'],
  ['https://git.test/{path}', [{ package: '', folder: '../x' }], 'not a folder'],
  ['https://git.test/{path}', ['a', 'b'].map((folder) => ({ package: 'shop', folder })), 'Two roots'],
])('%s with the roots %j is refused', (url, roots, cause) => {
  expect(() => checkedRepository({ url, roots })).toThrow(cause);
});

test('no name or file leads out of the source folder', () => {
  const text = fc.array(fc.constantFrom('a', 'B', '.', '..', '/', '\\', '#', '?', '$', '\ud800', '{line}', '.java'));
  const staysInside = fc.property(text, text, (name, file) => {
    const link = linkTo({ name: `shop.${name.join('')}.run`, file: file.join('') });
    if (link) expect(new URL(link).href).toMatch(/^https:\/\/code\.test\/src\/main\/java\/[\w/%]+\.java$/);
  });
  fc.assert(staysInside, { seed: 1, numRuns: 500 });
});

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../runtime/package.ts';

const SOURCE_FOLDERS = ['agent/host', 'agent/native', 'cli', 'profile', 'runtime', 'services', 'store'];

const read = (path) => readFileSync(packagePath(path), 'utf8');

const PAGES = readdirSync(packagePath('docs'), { recursive: true })
  .filter((file) => file.endsWith('.md'))
  .map((file) => `docs/${file}`);

const proseOf = (path) => read(path).replace(/^ *```.*?^ *```/gms, '');

function linksIn(markdown) {
  const links = markdown.replace(/`[^`\n]*`/g, '').matchAll(/\]\(([^)\s]+)\)/g);
  return Array.from(links, ([, target]) => target).filter((target) => !/^https?:/.test(target));
}

/** As GitHub makes them. */
function anchorsOf(path) {
  return Array.from(proseOf(path).matchAll(/^#+ (.+)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

test('each link leads to a file, and to a heading that it has', () => {
  const pages = [...readdirSync(packagePath('.')).filter((file) => file.endsWith('.md')), ...PAGES];
  const links = pages.flatMap((page) => linksIn(proseOf(page)).map((target) => ({ page, target })));
  const broken = links.filter(({ page, target }) => {
    const [file, anchor] = target.split('#');
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(packagePath(path)) || (anchor && !anchorsOf(path).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(300);
  expect(broken).toEqual([]);
});

test('the README lists every page', () => {
  const listed = linksIn(read('README.md').split('## Manual')[1]);
  expect(PAGES.filter((page) => !listed.includes(page))).toEqual([]);
});

test('each guide has a picture, and under 600 words', () => {
  const guides = linksIn(/### Guides\n(.*?)###/s.exec(read('README.md'))[1]);
  const wordsOf = (page) => read(page).match(/\S*[\p{L}\d]\S*/gu).length;
  expect(guides.length).toBeGreaterThan(3);
  expect(guides.filter((page) => wordsOf(page) >= 600)).toEqual([]);
  expect(guides.filter((page) => !/!\[.+\]\(images\//.test(read(page)))).toEqual([]);
});

test('each message that troubleshooting quotes stands in the source', () => {
  const sources = SOURCE_FOLDERS.flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true })
      .filter((file) => /\.(ts|cpp|h)$/.test(file) && !/(^|[/._])tests?[/._]/.test(file))
      .map((file) => read(`${folder}/${file}`)),
  );
  const firstCells = read('docs/troubleshooting.md').match(/^\| `[^|]+/gm);
  const messages = firstCells.flatMap((cell) => cell.match(/`[^`]+`/g)).map((code) => code.slice(1, -1));
  const stands = (message) => sources.some((source) => message.split('…').every((part) => source.includes(part)));
  expect(messages.length).toBeGreaterThan(50);
  expect(messages.filter((message) => !stands(message))).toEqual([]);
});

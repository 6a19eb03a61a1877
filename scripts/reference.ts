// Writes the pages of the manual that list commands, routes and agent options. A test fails while one is stale.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Command, Option } from 'commander';
import { program } from '../cli/program.ts';
import { groupBy } from '../profile/lists.ts';
import { packagePath } from '../runtime/package.ts';
import { type Server, startOnPostgres } from '../test/support/server.ts';

/** A flag that so many commands take is described once. */
const LEAST_SHARING = 4;

const code = (text: string): string => `\`${text}\``;

function table(heading: string[], rows: string[][]): string {
  const lineOf = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [heading, heading.map(() => '---'), ...rows].map(lineOf).join('\n');
}

function page(title: string, source: string, ...paragraphs: string[]): string {
  const notice = `<!-- "npm run reference" writes this page from ${source}. -->`;
  return `${[`# ${title}`, notice, ...paragraphs.filter(Boolean)].join('\n\n')}\n`;
}

/** Help is plain text, in which Markdown would take some characters for its own. */
const escaped = (help: string): string => help.replace(/[<*]/g, '\\$&');

function choicesOf({ argChoices }: { argChoices?: string[] }): string {
  return argChoices ? `; one of ${argChoices.map(code).join(', ')}` : '';
}

function flagRow(option: Option): string[] {
  const { flags, description, mandatory, defaultValue, defaultValueDescription } = option;
  const [, meaning, stated] = /^(.*?)(?: \(default: (.*)\))?$/s.exec(description) ?? [];
  const given = defaultValueDescription ?? (defaultValue === undefined ? '' : code(String(defaultValue)));
  return [code(flags), mandatory ? 'required' : (stated ?? given), escaped(meaning) + choicesOf(option)];
}

function leavesOf(command: Command, name = ''): { name: string; command: Command }[] {
  if (command.commands.length === 0) return [{ name, command }];
  return command.commands.flatMap((child) => leavesOf(child, `${name} ${child.name()}`.trim()));
}

function rowsOf({ registeredArguments, options }: Command): string[][] {
  const operands = registeredArguments.map((operand) => [
    code(operand.name()),
    operand.required ? 'required' : '',
    escaped(operand.description) + choicesOf(operand),
  ]);
  return [...operands, ...options.map(flagRow)];
}

function commandsPage(): string {
  const heading = ['Argument or flag', 'Default', 'Meaning'];
  const leaves = leavesOf(program).map((leaf) => ({ ...leaf, rows: rowsOf(leaf.command) }));
  const nameOf = ([form]: string[]): string => form.replace(/ <.*>/, '');
  // Commands may mean different things by one flag. Only its commonest meaning is shared.
  const shared = [
    ...groupBy(
      leaves.flatMap(({ rows }) => rows),
      nameOf,
    ).values(),
  ].flatMap((rows) => {
    const [commonest] = [...groupBy(rows, String).values()].sort((a, b) => b.length - a.length);
    return commonest.length >= LEAST_SHARING ? [commonest[0]] : [];
  });
  const isShared = (row: string[]): boolean => shared.map(String).includes(String(row));
  const sections = leaves.flatMap(({ name, command, rows }) => {
    const twin = leaves.find((other) => String(other.rows) === String(rows))?.name ?? name;
    const usage = `${code(`fleetflame ${name} ${command.usage()}`)}: ${escaped(command.description())}.`;
    if (twin !== name) return [`### ${name}`, `${usage} It has the flags of ${code(twin)}.`];
    const [ofAll, own] = [rows.filter(isShared), rows.filter((row) => !isShared(row))];
    return [
      `### ${name}`,
      usage,
      own.length > 0 ? table(heading, own) : '',
      ofAll.length > 0 ? `[Shared](#shared-flags): ${ofAll.map(nameOf).join(', ')}.` : '',
    ];
  });
  return page(
    'Commands and flags',
    'cli/',
    'Every command takes `--help`, which also has examples. [Flags and variables](settings.md) says how values are written.',
    '## Commands',
    ...sections,
    '## Shared flags',
    table(heading, shared),
  );
}

interface Operation {
  summary: string;
  description?: string;
  parameters?: { name: string; in: string }[];
}

async function routesPage(server: Server): Promise<string> {
  const { paths } = (await (await fetch(`${server.url}/openapi.json`)).json()) as {
    paths: Record<string, Record<string, Operation>>;
  };
  const rows = Object.entries(paths)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, { summary, description = '' }]) => {
        const scope = /the scope (\w+)/.exec(description)?.[1];
        const marks = [
          description.includes('for all services') && 'all services',
          description.includes('local key') && 'local key',
        ];
        const needs = scope ? [code(scope), ...marks].filter(Boolean).join(', ') : 'nothing';
        return [code(`${method.toUpperCase()} ${path}`), summary, needs];
      }),
    );
  const tableOf = (isOwn: boolean): string =>
    table(
      ['Route', 'Gives or does', 'Needs'],
      rows.filter(([route]) => route.includes(' /api/v1/') === isOwn),
    );
  return page(
    'Routes',
    "the server's /openapi.json",
    '`GET /openapi.json` describes every parameter and field, and [the API](api.md) says what the common ones mean. "Needs" names [a scope](security.md#scopes); `admin` serves for any. "All services" means that a token for only some is refused, and "local key" that a server without tokens asks for [that key](security.md#servers-without-tokens).',
    '## The API',
    tableOf(true),
    '## Health, metrics and other tools',
    'These serve [operations](operations.md), [Grafana](grafana.md) and [other clients](clients.md). The last two pages also list the calls over Connect and gRPC, which OpenAPI does not describe.',
    tableOf(false),
  );
}

/** Each option has a comment where the agent reads it: `key=VALUE (default): meaning`. Its refusal has its bounds. */
function agentOptionsPage(): string {
  const source = ['options.cpp', 'settings.h']
    .map((file) => readFileSync(packagePath('agent/native', file), 'utf8'))
    .join('');
  const comments = /\/\/ (([\w.-]+)=\S+)(?: \((.*?)\))?: (.*(?:\n *\/\/ .*)*)((?:\n(?! *\/\/).*){0,5})/g;
  const options = Array.from(source.matchAll(comments), ([, form, key, usual = '', meaning, after]) => {
    const [, least, most] = /"give an? [\w ]+ from (\w+) to (\w+),/.exec(after) ?? [];
    const bounds = least ? ` From ${code(least)} to ${code(most)}.` : '';
    return { key, row: [code(form), usual && code(usual), meaning.replace(/\n *\/\/ /g, ' ') + bounds] };
  });
  const read = Array.from(
    source.matchAll(/key == "([\w-]+)"|\{"([\w-]*interval)",/g),
    ([, key, interval]) => key ?? interval,
  );
  const bare = read.filter((key) => !options.some((option) => option.key === key));
  if (bare.length > 0)
    throw new Error(`Describe these agent options in a comment, as the others are: ${bare.join(', ')}.`);
  return page(
    'Agent options',
    'agent/native/options.cpp and settings.h',
    '[The sampler](sampler.md#options) says how options are given.',
    table(
      ['Option', 'Default', 'Meaning'],
      options.map(({ row }) => row),
    ),
  );
}

/** By path. Any server will do. */
export async function referencePages(server: Server): Promise<Record<string, string>> {
  return {
    'docs/commands.md': commandsPage(),
    'docs/routes.md': await routesPage(server),
    'docs/agent-options.md': agentOptionsPage(),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const server = await startOnPostgres();
  for (const [path, text] of Object.entries(await referencePages(server))) writeFileSync(packagePath(path), text);
  await server.stop();
  // That also ends Postgres.
  process.exit();
}

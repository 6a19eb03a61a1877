// The commands that show what the dashboard shows. Each is one entry of this table.
import { Option } from 'commander';
import { FINDING_KINDS, FINDING_STATES } from '../../profile/findings/findings.ts';
import { NARROWING_FIELDS } from '../../profile/narrowing-fields.ts';
import { SIGNAL_NAMES } from '../../profile/signals.ts';
import { JvmState } from '../../services/query/api/agents-schema.ts';
import { CallsQuery } from '../../services/query/api/calls-schema.ts';
import { GROUPINGS } from '../../services/query/api/common.ts';
import { ENDPOINT_SORTS } from '../../services/query/api/endpoints-schema.ts';
import { MARK_KINDS } from '../../services/query/api/marks-schema.ts';
import { wholeNumber } from '../options.ts';
import { labels, services } from './print-catalog.ts';
import { calls, endpoints } from './print-endpoints.ts';
import { agents, findings, marks } from './print-events.ts';
import { explain } from './print-explanation.ts';
import { signals } from './print-signals.ts';
import { timeline } from './print-timeline.ts';
import { callers, tree } from './print-tree.ts';
import { filesOption } from './profile-sources.ts';
import type { Question, View } from './question.ts';
import { top } from './top.ts';

export interface ViewCommand {
  name: string;
  description: string;
  examples: string[];
  /** Beside the query, `--json` and the flags of access. */
  options: Option[];
  view(question: Question<never>): Promise<View>;
}

function rangeOptions(usualFrom = 'an hour before --to'): Option[] {
  return [
    new Option('--from <time>', `now-1h, RFC 3339, or Unix seconds or milliseconds (default: ${usualFrom})`),
    new Option('--to <time>', 'the end, not included (default: now)'),
  ];
}

function selectionOptions(): Option[] {
  const narrowing = NARROWING_FIELDS.map(([name, { text, description }]) => {
    const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    const help = description[0].toLowerCase() + description.slice(1, -1);
    return new Option(text ? `${flag} <${text.placeholder}>` : flag, help);
  });
  return [...rangeOptions(), ...narrowing];
}

/** For a command that reads stacks, from a server or from files. */
export function stackOptions(): Option[] {
  const description = 'in place of a server: profiles from record, or any that import takes';
  return [filesOption('--file', description), ...selectionOptions()];
}

export function groupingOption(scope = ''): Option {
  return new Option('--by <grouping>', `${scope}what a row stands for (default: function)`).choices(GROUPINGS);
}

const idleOption = (): Option => new Option('--idle', 'count the wall time of idle threads too, as --json does');

function limitOption(usual: number | undefined, most: number, description = 'most rows to list'): Option {
  return new Option('--limit <count>', description).argParser(wholeNumber(1, most)).default(usual);
}

function sortOption(columns: readonly string[], usual: string): Option {
  return new Option('--sort <column>', 'what to rank by').choices(columns).default(usual);
}

const CHECKOUT = `'cpu{service_name="checkout"}'`;

export const VIEW_COMMANDS: ViewCommand[] = [
  {
    name: 'services',
    description: 'list the services, with their cost and JVMs',
    examples: ['--from now-15m', `'alloc{env="prod"}'`],
    options: [...selectionOptions(), idleOption(), limitOption(50, 10_000, 'most rows in the table')],
    view: services,
  },
  {
    name: 'labels',
    description: 'list the labels and tags of a selection, and their values',
    examples: [CHECKOUT, `${CHECKOUT} --by version`],
    options: [
      ...rangeOptions(),
      new Option('--by <label>', 'list only this label, with a row for each value'),
      limitOption(undefined, 10_000, 'most values of each label (default: 5, or 100 with --by)'),
    ],
    view: labels,
  },
  {
    name: 'timeline',
    description: 'show cost over time, and which host, pool or endpoint peaked when',
    examples: [`${CHECKOUT} --from now-15m`, `${CHECKOUT} --by host`, `${CHECKOUT} --by pool`],
    options: [
      ...selectionOptions(),
      new Option('--by <label>', 'a row for each value of this label or tag, or with "pool" for each thread pool'),
      new Option('--points <count>', 'about the most steps').argParser(wholeNumber(1, 1000)).default(60),
      idleOption(),
      limitOption(20, 1000, 'most rows of --by; the cheaper ones are added up'),
    ],
    view: timeline,
  },
  {
    name: 'top',
    description: 'list the costliest functions',
    examples: ['cpu', `${CHECKOUT} --from now-15m`, `'alloc{service_name="checkout"}' --own --by line --links`],
    options: [
      ...stackOptions(),
      groupingOption(),
      idleOption(),
      new Option('--links', 'add a link to the source of each function or line'),
      limitOption(20, 1_000_000),
      sortOption(['self', 'total', 'name'], 'self'),
    ],
    view: top,
  },
  {
    name: 'tree',
    description: 'show the call tree, heaviest branch first',
    examples: [CHECKOUT, `${CHECKOUT} --focus com.shop.Cart.add --invert`],
    options: [
      ...stackOptions(),
      new Option('--invert', 'start from the leaves, or from --focus, and go down to the callers'),
      idleOption(),
      limitOption(100, 100_000),
    ],
    view: tree,
  },
  {
    name: 'callers',
    description: "list one function's callers and callees",
    examples: [`${CHECKOUT} --function com.shop.Cart.add`],
    options: [
      new Option('--function <name>', 'its whole name').makeOptionMandatory(),
      ...stackOptions(),
      idleOption(),
      limitOption(20, 200, 'most rows in each table'),
    ],
    view: callers,
  },
  {
    name: 'annotate',
    description: 'print source lines with their cost',
    examples: [`${CHECKOUT} --source .`, 'alloc --file run.pb.gz --source . --function com.shop.Cart.add'],
    options: [
      new Option('--source <dir>', 'a checkout of the revision that ran').makeOptionMandatory(),
      new Option('--function <name>', "show this function (default: the costliest lines of the service's own code)"),
      ...stackOptions(),
      new Option('--context <lines>', 'lines to show around each costly one')
        .argParser(wholeNumber(0, 1000))
        .default(2),
      idleOption(),
      limitOption(10, 10_000, 'with no --function: most costly lines to show'),
    ],
    view: async (question) => (await import('./annotate.ts')).annotate(question),
  },
  {
    name: 'endpoints',
    description: "list each endpoint's requests, errors and percentiles, and what one costs",
    examples: [`${CHECKOUT} --from now-15m`, `'wall{service_name="checkout",version="2"}' --sort p99Nanos`],
    options: [...selectionOptions(), limitOption(50, 10_000), sortOption(ENDPOINT_SORTS, 'totalNanos')],
    view: endpoints,
  },
  {
    name: 'explain',
    description: 'say why a service or an endpoint is slower than before',
    examples: [
      `${CHECKOUT} --from now-15m`,
      `'{service_name="checkout",endpoint="GET /cart"}' --at 2030-01-31T14:02:00Z`,
    ],
    options: [
      ...selectionOptions(),
      new Option('--at <time>', 'explain the time after this moment against the time before it'),
      new Option('--base <query>', 'compare against these JVMs, in the same range unless one is given'),
      new Option('--base-from <time>', "the base's start (default: the range's length before its end)"),
      new Option('--base-to <time>', "the base's end (default: the range's start)"),
    ],
    view: explain,
  },
  {
    name: 'calls',
    description: 'list the calls of probed methods, with their percentiles',
    examples: [`'{service_name="checkout"}' --sort p99Nanos`],
    options: [
      ...selectionOptions(),
      limitOption(50, 10_000),
      sortOption(CallsQuery.properties.sort.enum, 'totalNanos'),
    ],
    view: calls,
  },
  {
    name: 'signals',
    description: 'show GC pauses, throttling, memory and threads',
    examples: [`${CHECKOUT} --from now-15m`, `${CHECKOUT} --by host --sort throttled`],
    options: [
      ...rangeOptions(),
      new Option('--by <label>', 'also list each value of this label; instance is one JVM'),
      new Option('--sort <signal>', 'what to rank those by (default: gc_pause)').choices(SIGNAL_NAMES),
      limitOption(20, 10_000, 'most of those to list'),
    ],
    view: signals,
  },
  {
    name: 'marks',
    description: 'list starts and exits of JVMs, releases and notes',
    examples: [`${CHECKOUT} --kind exit --from now-1d`],
    options: [
      ...rangeOptions(),
      new Option('--kind <kind>', 'list only these').choices(MARK_KINDS),
      limitOption(10, 1000, 'most to list of those that are alike and close in time'),
    ],
    view: marks,
  },
  {
    name: 'findings',
    description: 'list what the server found by itself, such as a dearer release or a leak',
    examples: ['--from now-1d', `'{service_name="checkout"}' --kind leak`],
    options: [
      ...rangeOptions('all that are kept'),
      new Option('--kind <kind>', 'list only these').choices(FINDING_KINDS),
      new Option('--state <state>', 'list only those in this state').choices(FINDING_STATES),
      limitOption(20, 1000),
    ],
    view: findings,
  },
  {
    name: 'agents',
    description: "list the fleet's hosts and JVMs, and what they have lost",
    examples: ['--state not-profiled', `'{service_name="checkout"}'`],
    options: [
      new Option('--state <state>', 'list only JVMs in this state').choices(JvmState.enum),
      new Option('--search <text>', 'list only JVMs whose host, service, instance, command or pid contains this'),
      limitOption(50, 10_000, 'most hosts, and most JVMs'),
    ],
    view: agents,
  },
];

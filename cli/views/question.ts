// What all commands that show a view of the dashboard do alike: read their flags, ask, print, and end with a link.
import { splitByIdle } from '../../profile/idle-time.ts';
import { narrowingIn } from '../../profile/narrowing-fields.ts';
import { printableJson } from '../../profile/printable.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { Basis, Grouping, Narrowing, SelectionQuery } from '../../services/query/api/common.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { type ApiTarget, getJson, type Parameters, splitTarget } from '../api-client.ts';
import { type PageParameters, pageLink, selectionLink } from '../output/links.ts';
import { formatCount, formatRange, formatWeight, printWarnings } from '../output/text.ts';
import type { FileSelection } from './file-selection.ts';
import { sourcesOf, withType } from './profile-sources.ts';

export type CommonFlags = ApiTarget & { json?: true; idle?: true; file?: string[] };

export interface View {
  /** For programs. Its `warnings` are printed for people too. */
  answer: object;
  /** For people. */
  print(): void;
  /** Files have none. */
  link?: string;
  /** The link goes to standard error, since scripts read the table. */
  isLinkAside?: true;
}

export class Question<Own extends SelectionQuery = SelectionQuery> {
  readonly target: ApiTarget;
  /** The query, and the flags that are not common to all commands. */
  readonly parameters: Own;
  private readonly files: string[];
  private readonly isJson: boolean;
  private readonly countsIdle: boolean;
  private readonly notes: string[] = [];
  private leftIdleOut = false;

  constructor(argument: string | undefined, flags: CommonFlags) {
    const [target, { json, idle, file, ...rest }] = splitTarget(flags);
    const { query, files } = sourcesOf(file ? argument : withType(argument), file);
    this.target = target;
    this.parameters = { query, ...rest } as Own;
    this.files = files;
    this.isJson = json === true;
    // JSON is the API's answer to the query as it was given.
    this.countsIdle = idle === true || this.isJson;
  }

  ask<Answer>(route: string, parameters: object = this.parameters): Promise<Answer> {
    return getJson<Answer>(this.target, route, parameters as Parameters);
  }

  /** The same without the wall time of idle threads, as the dashboard starts. A note says how much that is. */
  async askAboutWork<Answer>(route: string, parameters: object = this.parameters, showsIdle = false): Promise<Answer> {
    const { from, to } = this.parameters;
    const parts = this.idleParts(showsIdle);
    if (!parts) return this.ask(route, parameters);
    const answer = await this.ask<Answer>(route, { ...parameters, query: parts.working });
    const ofIdle = { ...narrowingIn(this.parameters), query: parts.idle, from, to, points: 1 };
    this.noteIdle(await this.ask<TimelineAnswer>('timeline', ofIdle));
    return answer;
  }

  /** Undefined if the question is for a server. It leaves out idle threads as `askAboutWork` does. */
  async openFiles(
    parameters: SelectionQuery & { by?: Grouping } = this.parameters,
  ): Promise<FileSelection | undefined> {
    if (this.files.length === 0) return undefined;
    const { FileSelection } = await import('./file-selection.ts');
    const parts = this.idleParts(parameters.by === THREAD_STATE_TAG.name);
    const files = new FileSelection(this.files, { ...parameters, query: parts?.working ?? parameters.query });
    if (parts) this.noteIdle({ total: await files.totalOf(parts.idle), unit: files.unit });
    return files;
  }

  private idleParts(showsIdle: boolean): ReturnType<typeof splitByIdle> {
    return this.countsIdle || showsIdle ? undefined : splitByIdle(this.parameters.query);
  }

  private noteIdle({ total, unit }: { total: number; unit: string }): void {
    this.leftIdleOut = true;
    if (total > 0)
      this.notes.push(`Leaves out ${formatWeight(total, unit)} of idle threads. Add --idle to count them.`);
  }

  /** A view of the same selection, over the range that the answer covers. */
  linkTo(path: string, range: TimeRange, more: PageParameters = {}): string | undefined {
    if (this.files.length > 0) return undefined;
    const idle = !this.leftIdleOut && splitByIdle(this.parameters.query) && 1;
    return selectionLink(this.target, path, this.parameters, range, { idle, ...more });
  }

  pageAt(path: string, parameters?: PageParameters): string {
    return pageLink(this.target, path, parameters);
  }

  present({ answer, print, link, isLinkAside }: View): void {
    // The reader may go, as "head" does.
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    });
    if (this.isJson) console.log(printableJson({ ...answer, link }));
    else print();
    printWarnings([...this.notes, ...((answer as Partial<Basis>).warnings ?? [])]);
    if (link && !this.isJson) (isLinkAside ? console.error : console.log)(`\n${link}`);
  }
}

/** What a table rests on or, if it is empty, what to try. */
export function headlineOf(
  answer: Basis & { total: number },
  { pool, focus }: Narrowing,
  isPart = !!(pool || focus),
): string {
  const { total, unit, averaged, samples, isCounted } = answer;
  const range = formatRange(answer);
  if (total === 0) {
    const advice =
      isPart && samples > 0
        ? 'Names of pools and functions must be exact, and the range may lack them.'
        : 'Check the selector, or widen the range with --from.';
    return `No samples match ${range}. ${advice}`;
  }
  const sampled = averaged ? 'on average' : `in ${isPart ? 'a part of ' : ''}${formatCount(samples)} samples`;
  return `${formatWeight(total, unit)} ${isCounted ? '(counted, not sampled)' : sampled} ${range}`;
}

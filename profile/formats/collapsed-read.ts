import { ProfileBuilder } from '../builder.ts';
import { checkLimit, quote, UserError } from '../errors.ts';
import { MAX_NAME_LENGTH, MAX_STACK_DEPTH, type Profile, sum } from '../model.ts';
import { profileType } from '../profile-types.ts';
import { importedClassLeaf, importedFrame } from './frame-names.ts';
import { DEFAULT_RATE_HZ, type ImportedFile } from './imported.ts';

const MAX_LINE_LENGTH = 4 * MAX_STACK_DEPTH * MAX_NAME_LENGTH;
const MAX_DOUBTFUL_LINES = 1_000_000;
/** At 100 Hz, a quarter of an hour in the rarest stack, or three hours in the average one. Nanoseconds get there at once. */
const MAX_LEAST_SAMPLES = 100_000;
const MAX_MEAN_SAMPLES = 1_000_000;

const COUNT = /^\d{1,19}(\.\d*)?$/;
/** What was meant as a count, though it may be none: `-3`, `1e3`, `1,000`, `12%`. */
const NUMBER_LIKE = /^[(+-]?\.?\d[\d.,'’e+_-]*[)%]?$/i;
const GROUPED_BY_DOT = /^[1-9]\d{0,2}\.\d{3}$/;
const ENDS_IN_NUMBER = /\s\d+$/;
const QUOTED_CELL = /^"([^"]*(?:""[^"]*){0,1000})"$/;
/** The start of a line of a log: a date, a time or a level, or a thread and a level. */
const LOG_START =
  /^\[?(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|[A-Z][a-z]{2} {1,2}\d{1,2},? \d\d|(?:[^\s;]{1,60}\] )?(?:DEBUG|INFO|WARN|WARNING|ERROR)[\]:]? +\S+ )/;
/** Three words or a closing colon, and none of the marks of a function's name. */
const PROSE = /^(?!.*(?:[(<[]|::))(?:\S+\s+\S+\s+\S|.*:$)/;
/** async-profiler ends the stack of an allocation with its class, and no method is named as an array is. */
const ALLOCATED_ARRAY = /;(?:byte|char|int|long|java\.lang\.Object)\[\]_\[[ik]\] \d/;
/** The semicolon in perf's `Lshop/Cart;::total` ends no frame. The one before Tcl's or C++'s `::total` does. */
const PERF_SEMICOLON = /;::(?<=(?:^|[;>])L[^\s;:]{1,1024};::)/g;
const TOTAL = /^(?:grand )?totals?$/i;

function* linesOf(text: string): Generator<[line: string, number: number]> {
  const lineEnd = /\r\n?|\n|$/g;
  for (let start = 0, number = 1; start < text.length; number++) {
    const end = lineEnd.exec(text)?.index ?? text.length;
    if (end - start > MAX_LINE_LENGTH)
      throw new UserError(`line ${number} is longer than ${MAX_LINE_LENGTH} characters`, 'too-large');
    const line = text.slice(start, end).trim();
    if (line !== '') yield [line, number];
    start = lineEnd.lastIndex;
  }
}

/** `main;a 1 500` may count 500 or 1,500. A tab or a second space before the count would leave no doubt. */
export function mayEndInGroupedCount(line: string): boolean {
  return /\s[1-9]\d{0,2}[^\S\t]\d{3}(?:\.\d*)?$/.test(line.slice(-20));
}

/** Spreadsheets quote a cell, and double the quotes in it. */
function unquoted(cell: string): string {
  return cell.startsWith('"') ? (QUOTED_CELL.exec(cell)?.[1].replaceAll('""', '"') ?? cell) : cell;
}

/** Turns `root;…;leaf` into the frames of a profile. */
class StackReader {
  readonly builder = new ProfileBuilder();
  private readonly frames = new Map<string, [functionIndex: number, line: number]>();

  constructor(private readonly mayEndInClass: boolean) {}

  has(frame: string): boolean {
    return this.frames.has(frame);
  }

  add(stack: string, samples: number, weight: number): void {
    const names = stack.replace(PERF_SEMICOLON, ':::').split(';');
    const leafClass = this.mayEndInClass ? importedClassLeaf(names[names.length - 1].trim()) : undefined;
    if (leafClass) names[names.length - 1] = leafClass.name;
    const frames: number[] = [];
    for (const untrimmed of names) {
      const name = untrimmed.trim();
      if (name === '') continue;
      const frame = this.frames.get(name) ?? this.newFrame(name);
      frames.push(frame[0], frame[1]);
    }
    if (weight > 0) this.builder.add(frames, samples, weight);
  }

  private newFrame(name: string): [number, number] {
    // Text that was copied from a page has no-break spaces.
    const { info, line } = importedFrame(name.replaceAll('\u00a0', ' '));
    const frame: [number, number] = [this.builder.functionIndex(info), line];
    this.frames.set(name, frame);
    return frame;
  }
}

/** A line that ends in a count. */
interface Row {
  number: number;
  stack: string;
  countText: string;
}

/** Reads lines of `root;…;leaf count`. A line that may mean something else waits for what the others show. */
class CollapsedText {
  readonly warnings: string[] = [];
  readonly counts = { rows: 0, least: Number.POSITIVE_INFINITY, total: 0 };
  private readonly stacks: StackReader;
  private hasDeepStack = false;
  private rowsWithTwoCounts = 0;
  private hasPlainFraction = false;
  /** The first count such as `1.500`. */
  private groupedByDot?: Row;
  /** By their leaves, lines such as `main;a 1 500`. */
  private readonly groupedBySpace = new Map<string, Row[]>();
  private groupedCount = 0;
  /** Lines of one frame or none that may be a title, a total or part of a log. */
  private readonly loneRows: Row[] = [];
  private strayCount = 0;
  private firstStray?: { number: number; text: string };

  constructor(
    private readonly period: number,
    mayEndInClass: boolean,
  ) {
    this.stacks = new StackReader(mayEndInClass);
  }

  read(text: string): Profile {
    if (!/[\r\n]/.test(text) && /\s\d+[A-Za-z_[]/.test(text)) {
      throw new UserError(
        'its line breaks seem to be missing. With curl, send it by --data-binary; or end it with a line break',
      );
    }
    for (const [line, number] of linesOf(text)) this.readLine(unquoted(line).trim(), number);
    this.settleLoneRows();
    this.settleCounts();
    if (this.firstStray) {
      const { number, text } = this.firstStray;
      if (this.counts.rows === 0 || (!this.hasDeepStack && this.strayCount >= this.counts.rows)) {
        throw new UserError(
          `it reads as a log or other text, such as ${quote(text)} in line ${number}. Write each line as "main;work 42"`,
        );
      }
      const more = this.strayCount > 1 ? `, and ${this.strayCount - 1} more like it` : '';
      this.warnings.push(`Line ${number}, ${quote(text)}, is not a stack and was left out${more}.`);
    }
    return this.stacks.builder.profile;
  }

  private readLine(line: string, number: number): void {
    let countStart = line.length;
    while (countStart > 0 && !/\s/.test(line[countStart - 1])) countStart--;
    const countText = unquoted(line.slice(countStart));
    const stack = unquoted(line.slice(0, countStart).trimEnd());
    const isDeep = /;\S/.test(line);
    // "# total 40" is a comment, but "#init;run 40" is a stack.
    if (/^#(\s|#|$)/.test(line) || (line.startsWith('#') && !(line.includes(';') && COUNT.test(countText)))) return;
    if (COUNT.test(countText) && !(LOG_START.test(line) && !isDeep)) {
      const row = { number, stack, countText };
      if (mayEndInGroupedCount(line)) this.holdGrouped(row);
      else if (stack.includes(';') || !(stack === '' || TOTAL.test(stack) || PROSE.test(stack))) this.add(row);
      else this.loneRows.push(row);
      this.hasDeepStack ||= isDeep;
      checkLimit(this.groupedCount + this.loneRows.length, MAX_DOUBTFUL_LINES, 'lines that could be read in two ways');
    } else if (!LOG_START.test(line) && (isDeep || (NUMBER_LIKE.test(countText) && !PROSE.test(stack)))) {
      throw new UserError(
        `line ${number} ends in ${quote(countText)}, not in a count. Write each line as "main;work 42", with no separators in the count`,
      );
    } else this.leaveOut(number, line);
  }

  private holdGrouped(row: Row): void {
    this.groupedCount++;
    const leaf = row.stack.slice(row.stack.lastIndexOf(';') + 1).trim();
    if (!this.groupedBySpace.get(leaf)?.push(row)) this.groupedBySpace.set(leaf, [row]);
  }

  private leaveOut(number: number, text: string): void {
    this.strayCount++;
    if (number < (this.firstStray?.number ?? Number.POSITIVE_INFINITY)) this.firstStray = { number, text };
  }

  private add(row: Row): void {
    const { stack, countText } = row;
    const count = Number(countText);
    if (GROUPED_BY_DOT.test(countText)) this.groupedByDot ??= row;
    else this.hasPlainFraction ||= countText.includes('.');
    if (ENDS_IN_NUMBER.test(stack.slice(-40))) this.rowsWithTwoCounts++;
    this.counts.rows++;
    this.counts.total += count;
    if (count > 0) this.counts.least = Math.min(this.counts.least, count);
    this.stacks.add(stack, this.period > 1 ? Math.ceil(count) : 1, Math.round(count * this.period));
  }

  private settleLoneRows(): void {
    const total = this.counts.total + sum(this.loneRows.map(({ countText }) => Number(countText)));
    const hasFrames = this.counts.rows + this.groupedCount > 0;
    for (const row of this.loneRows) {
      const { number, stack, countText } = row;
      const isTotal = (stack === '' || TOTAL.test(stack)) && Number(countText) * 2 === total && this.hasDeepStack;
      const isStray = stack === '' ? isTotal || !hasFrames : !this.stacks.has(stack) && (isTotal || PROSE.test(stack));
      if (isStray) this.leaveOut(number, `${stack} ${countText}`.trim());
      else this.add(row);
    }
  }

  /** Refuses counts that could be read in two ways. */
  private settleCounts(): void {
    const { rows: plainCount } = this.counts;
    if (plainCount > 0 && plainCount + this.groupedCount > 1 && this.rowsWithTwoCounts === plainCount)
      throw new UserError('every line ends in two counts, as in a differential. Import each side by itself');
    for (const [leaf, rows] of this.groupedBySpace) {
      if (!this.stacks.has(leaf)) {
        const [{ number, countText }] = rows;
        throw new UserError(
          `line ${number} ends in ${quote(`${leaf.slice(-40)} ${countText}`)}, whose count may be ${countText} or have a space in it. Write counts with no separators, or put a tab before each`,
        );
      }
      for (const row of rows) this.add(row);
    }
    if (this.groupedByDot && !this.hasPlainFraction) {
      const { number, countText } = this.groupedByDot;
      throw new UserError(
        `line ${number} ends in ${quote(countText)}, whose dot may set off thousands or a fraction. Write ${countText.replace('.', '')} or ${countText}0`,
      );
    }
  }
}

function weighing(type: string, rateHz?: number): { unit: string; period: number; mayEndInClass: boolean } {
  const { unit = rateHz ? 'nanoseconds' : 'count', isClocked, endsInClass } = profileType(type);
  if (rateHz && unit !== 'nanoseconds') throw new UserError(`the type ${type} is in ${unit}, so it takes no rate`);
  const isSampled = rateHz !== undefined || isClocked;
  const period = isSampled ? 1e9 / (rateHz ?? DEFAULT_RATE_HZ) : 1;
  return { unit, period, mayEndInClass: endsInClass };
}

function fileOf(type: string, unit: string, period: number, profile: Profile): ImportedFile {
  const profiles = [{ type, unit, period: Math.round(period), profile }];
  return { format: 'collapsed', startMs: 0, durationMs: 0, profiles, skipped: [] };
}

/**
 * For `cpu` and `wall`, or any timed type with a rate, counts are samples. Otherwise they are in the type's unit.
 * `rateName` is what the sender calls the rate.
 */
export function importCollapsed(text: string, type = 'cpu', rateHz?: number, rateName = 'rate'): ImportedFile {
  const { unit, period, mayEndInClass } = weighing(type, rateHz);
  const collapsed = new CollapsedText(period, mayEndInClass);
  const profile = collapsed.read(text);
  const { least, total, rows } = collapsed.counts;
  const isRateAssumed = rateHz === undefined && period > 1;
  if (isRateAssumed && ALLOCATED_ARRAY.test(text)) {
    throw new UserError(
      `its stacks end in allocated classes, so it is not ${type}. Name the type alloc if its counts are bytes, or else alloc_samples`,
    );
  }
  if (isRateAssumed && total > 0 && (least >= MAX_LEAST_SAMPLES || total / rows >= MAX_MEAN_SAMPLES)) {
    throw new UserError(
      `its counts add up to ${total.toLocaleString('en')}, which is unlikely for samples. Set ${rateName} to 1000000000 if they are nanoseconds, or to ${DEFAULT_RATE_HZ} if they are samples; if they are bytes, name a type such as alloc`,
    );
  }
  return { ...fileOf(type, unit, period, profile), warnings: collapsed.warnings };
}

/** Pyroscope's `lines`: each line is one sample, and has no count. */
export function importLines(text: string, type: string, rateHz?: number): ImportedFile {
  const { unit, period, mayEndInClass } = weighing(type, rateHz);
  const stacks = new StackReader(mayEndInClass);
  for (const [line] of linesOf(text)) if (!/^#(\s|#|$)/.test(line)) stacks.add(line, 1, Math.round(period));
  return fileOf(type, unit, period, stacks.builder.profile);
}

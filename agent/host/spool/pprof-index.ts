import { UserError } from '../../../profile/errors.ts';
import { withRoom } from '../../../profile/pair-table.ts';
import { Fields } from '../../../profile/protobuf-fields.ts';

const MAX_ENTRIES = 2_000_000;
const ROW_CELLS = 4;

/** A number, or -1 if it passes 31 bits. Never a double, which would slow every use of it as an index. */
export function small(value: number): number {
  return value >= 0 && value < 2 ** 31 ? value | 0 : -1;
}

/** Up to three numbers for each entry of one of a file's tables, by its id or position. */
class Table {
  size = 0;
  private cells: Int32Array;

  constructor(
    private readonly what: string,
    expectedSize = 4,
  ) {
    this.cells = new Int32Array(expectedSize * ROW_CELLS);
  }

  set(id: number, first: number, second = 0, third = 0): void {
    if (id < 0 || id >= MAX_ENTRIES) throw this.tooLarge();
    const row = id * ROW_CELLS;
    if (row + ROW_CELLS > this.cells.length) this.cells = withRoom(this.cells, row + ROW_CELLS);
    this.cells[row] = first;
    this.cells[row + 1] = second;
    this.cells[row + 2] = third;
    this.cells[row + 3] = 1;
    if (id >= this.size) this.size = id + 1;
  }

  has(id: number): boolean {
    return id >= 0 && id < this.size && this.cells[id * ROW_CELLS + 3] > 0;
  }

  get(id: number, column: 0 | 1 | 2): number {
    if (!this.has(id)) throw this.missing(id);
    return this.cells[id * ROW_CELLS + column];
  }

  private tooLarge(): UserError {
    return new UserError(`it has a ${this.what} numbered past ${MAX_ENTRIES}`, 'too-large');
  }

  missing(id: number): UserError {
    return new UserError(`it refers to ${this.what} ${id}, which it does not hold`);
  }
}

const numbers = new Int32Array(6);

/** The numbers in the fields 1 to 5 of a message that has only numbers there. They hold until the next call. */
export function numbersOf(fields: Fields): Int32Array {
  numbers[1] = numbers[2] = numbers[3] = numbers[4] = numbers[5] = 0;
  while (fields.next()) {
    if (fields.number < numbers.length) numbers[fields.number] = small(fields.int64());
    else fields.ignore();
  }
  return numbers;
}

/**
 * The tables of a pprof file, as numbers. The general reader makes an object for every string, function and location,
 * which alone would use up the daemon's budget of CPU; the daemon needs names only for new functions.
 */
export class PprofIndex {
  /** The string of its unit. */
  readonly sampleTypes = new Table('sample type');
  /** The string of its file. */
  readonly mappings = new Table('mapping');
  /** Its mapping, its function and its line. */
  readonly locations: Table;
  /** The strings of its name and its file. */
  readonly functions: Table;
  /** Where each starts and ends in the file. */
  readonly samples: Table;
  readonly strings: Table;
  readonly comments: number[] = [];
  startNanos = 0;
  durationNanos = 0;
  period = 0;
  private readonly inner: Fields;

  constructor(readonly bytes: Buffer) {
    const usualSize = bytes.length >> 6;
    this.locations = new Table('location', usualSize);
    this.functions = new Table('function', usualSize);
    this.samples = new Table('sample', usualSize >> 2);
    this.strings = new Table('string', usualSize);
    this.inner = new Fields(bytes);
    for (const fields = new Fields(bytes), entry = new Fields(bytes); fields.next(); ) {
      if (fields.number >= 1 && fields.number <= 6) this.addEntry(fields.number, fields.message(entry));
      else if (fields.number === 9) this.startNanos = fields.int64();
      else if (fields.number === 10) this.durationNanos = fields.int64();
      else if (fields.number === 12) this.period = fields.int64();
      else if (fields.number === 13) fields.appendTo(this.comments, (list) => small(list.varint()));
      else fields.ignore();
    }
  }

  /** Cut at `maxBytes`, so that many uses of one huge string stay cheap. */
  string(index: number, maxBytes: number): string {
    const start = this.strings.get(index, 0);
    return this.bytes.toString('utf8', start, Math.min(this.strings.get(index, 1), start + maxBytes));
  }

  private addEntry(table: number, entry: Fields): void {
    if (table === 6) this.strings.set(this.strings.size, entry.position, entry.end);
    else if (table === 2) this.samples.set(this.samples.size, entry.position, entry.end);
    else if (table === 4) this.addLocation(entry);
    else {
      const values = numbersOf(entry);
      if (table === 5) this.functions.set(values[1], values[2], values[4]);
      else if (table === 3) this.mappings.set(values[1], values[5]);
      else this.sampleTypes.set(this.sampleTypes.size, values[2]);
    }
  }

  private addLocation(fields: Fields): void {
    let id = 0;
    let mapping = 0;
    let functionId = 0;
    let line = 0;
    while (fields.next()) {
      if (fields.number === 1) id = small(fields.int64());
      else if (fields.number === 2) mapping = small(fields.int64());
      else if (fields.number === 4) {
        const values = numbersOf(fields.message(this.inner));
        functionId = values[1];
        line = Math.max(0, values[2]);
      } else fields.ignore();
    }
    this.locations.set(id, mapping, functionId, line);
  }
}

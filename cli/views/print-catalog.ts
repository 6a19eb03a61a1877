// What there is to select: services, and their labels.
import { formatTime } from '../../profile/time.ts';
import type { LabelsAnswer, LabelsQuery, ServicesAnswer } from '../../services/query/api/catalog-schema.ts';
import type { SelectionQuery } from '../../services/query/api/common.ts';
import { printColumns, printLeftOut } from '../output/columns.ts';
import { formatCount, formatRange, formatShare, formatWeight } from '../output/text.ts';
import { headlineOf, type Question, type View } from './question.ts';

export async function services(question: Question<SelectionQuery & { limit: number }>): Promise<View> {
  const { limit, ...parameters } = question.parameters;
  const answer = await question.askAboutWork<ServicesAnswer>('services', parameters);
  return {
    answer,
    link: question.linkTo('/', answer),
    print() {
      console.log(headlineOf(answer, parameters));
      if (answer.services.length === 0) return;
      console.log();
      const rows = answer.services.slice(0, limit).map(({ name, total, jvms, jvmsAtEnd, lastSeenMs }) => [
        formatWeight(total, answer.unit),
        formatShare(total, answer.total),
        formatCount(jvms),
        formatCount(jvmsAtEnd),
        // The server rounds it up.
        formatTime(Math.min(lastSeenMs, Date.now())),
        name,
      ]);
      printColumns(['TOTAL', 'SHARE', 'JVMS', 'AT THE END', 'LAST SEEN', 'SERVICE'], rows, 4);
      printLeftOut(answer.services.length - rows.length);
    },
  };
}

function printLabels({ labels }: LabelsAnswer, by?: string): void {
  if (by) {
    const [{ values, valueCount = 0 }] = labels;
    const rows = values.map((value) => [value]);
    printColumns([by.toUpperCase()], rows);
    printLeftOut(valueCount - values.length);
    return;
  }
  const rows = labels.map(({ name, values, valueCount }) => [
    name,
    valueCount === undefined ? 'many' : formatCount(valueCount),
    [...values, ...((valueCount ?? 0) > values.length ? ['…'] : [])].join(', '),
  ]);
  printColumns(['LABEL', 'COUNT', 'VALUES'], rows);
}

export async function labels(
  question: Question<Omit<LabelsQuery, 'limit'> & { by?: string; limit?: number }>,
): Promise<View> {
  const { by, limit = by ? 100 : 5, ...parameters } = question.parameters;
  const answer = await question.ask<LabelsAnswer>('labels', { ...parameters, name: by, limit });
  return {
    answer,
    link: question.linkTo('/explore', answer, { split: by }),
    print() {
      if (answer.labels.length > 0) printLabels(answer, by);
      else console.log(`No labels match ${formatRange(answer)}. Check the selector, or widen the range with --from.`);
    },
  };
}

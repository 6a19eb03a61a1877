import { printable } from '../../profile/printable.ts';
import type { ExplainAnswer, ExplainQuery } from '../../services/query/api/explain-schema.ts';
import { formatRange } from '../output/text.ts';
import { withType } from './profile-sources.ts';
import type { Question, View } from './question.ts';

function printCauses(answer: ExplainAnswer, question: Question<ExplainQuery>): void {
  console.log(`The range is ${formatRange(answer)}.`);
  console.log(`The base is ${printable(answer.base.query)} ${formatRange(answer.base)}.\n\n${answer.summary}`);
  for (const [index, { kind, sentence, link }] of answer.causes.entries())
    console.log(`\n${index + 1}. [${kind}] ${printable(sentence)}\n   Evidence: ${question.pageAt(link)}`);
}

export async function explain(question: Question<ExplainQuery>): Promise<View> {
  const { base, ...parameters } = question.parameters;
  const answer = await question.ask<ExplainAnswer>('explain', { ...parameters, base: base && withType(base) });
  const { query, fromMs, toMs } = answer.base;
  return {
    answer,
    link: question.linkTo('/explain', answer, { base: query, baseFrom: fromMs, baseTo: toMs }),
    print: () => printCauses(answer, question),
  };
}

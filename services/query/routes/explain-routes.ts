import { ExplainAnswer, ExplainQuery } from '../api/explain-schema.ts';
import { explain } from '../views/explain-view.ts';
import { viewRoute } from './route.ts';

export const explainRoute = viewRoute({
  path: 'explain',
  summary: 'Why a service is slower than in a base: the causes, largest first. The type of the query does not count',
  query: ExplainQuery,
  answer: ExplainAnswer,
  view: explain,
});

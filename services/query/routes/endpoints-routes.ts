import {
  EndpointsAnswer,
  EndpointsQuery,
  RequestsAnswer,
  RequestsQuery,
  SlowAnswer,
  SlowQuery,
} from '../api/endpoints-schema.ts';
import { endpoints } from '../views/endpoints-view.ts';
import { requests } from '../views/requests-view.ts';
import { slowRequests } from '../views/slow-view.ts';
import { viewRoute } from './route.ts';

export const endpointRoutes = [
  viewRoute({
    path: 'endpoints',
    summary: "Each endpoint's requests, errors and percentiles, and what one request costs",
    query: EndpointsQuery,
    answer: EndpointsAnswer,
    view: endpoints,
  }),
  viewRoute({
    path: 'endpoints/slow',
    summary: "What an endpoint's slow requests did that its others did not",
    query: SlowQuery,
    answer: SlowAnswer,
    view: slowRequests,
  }),
  viewRoute({
    path: 'requests',
    summary: 'The slowest requests whose ids were kept, or those of one trace',
    query: RequestsQuery,
    answer: RequestsAnswer,
    view: requests,
  }),
];

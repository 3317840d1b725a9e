// A workflow's steps as a graph, laid out by dagre.

/** @import {Step, StepStatus} from './types.js' */
import { h, svg } from './dom.js';
import { t, term } from './i18n.js';
import { toneOf } from './run-state.js';
import { Graph, layout } from './vendor/dagre.js';

const [WIDTH, HEIGHT] = [184, 52];
const LONGEST_LABEL = 23;

/** Laying out 200 steps takes too long to repeat at every refresh. */
let known = { shape: '', graph: new Graph() };

/** @param {Step[]} steps */
function laidOut(steps) {
  const shape = JSON.stringify(steps.map(({ name, after }) => [name, after]));
  if (shape === known.shape) return known.graph;
  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 20, ranksep: 44, marginx: 4, marginy: 4 });
  for (const { name } of steps) graph.setNode(idOf(name), { width: WIDTH, height: HEIGHT });
  for (const [from, step] of edgesOf(steps)) graph.setEdge(idOf(from), idOf(step.name), {});
  layout(graph);
  known = { shape, graph };
  return graph;
}

/** dagre keeps nodes as an object's properties, and a step may be named "constructor". @param {string} name */
const idOf = (name) => `step ${name}`;

/** A workflow that is not ready can name a step that it lacks. @param {Step[]} steps @returns {[string, Step][]} */
function edgesOf(steps) {
  const names = new Set(steps.map(({ name }) => name));
  /** @type {[string, Step][]} */
  const edges = [];
  for (const step of steps) for (const from of step.after ?? []) if (names.has(from)) edges.push([from, step]);
  return edges;
}

/** @param {string} text */
const cut = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);

/** @param {Step} step @param {StepStatus | undefined} status */
function caption(step, status) {
  if (!status) return step.forEach ? t('{0}, for each item', step.job) : step.job;
  const items = status.items && `${status.items.succeeded}/${status.items.total}`;
  return [term(status.phase), items].filter(Boolean).join(' · ');
}

/**
 * @param {Step[]} steps
 * @param {{statuses?: StepStatus[], chosen?: string, linkOf: (step: Step) => string}} options
 */
export function stepGraph(steps, { statuses = [], chosen, linkOf }) {
  const graph = laidOut(steps);
  const edges = edgesOf(steps).map(([from, step]) => {
    const points = graph.edge(idOf(from), idOf(step.name)).points.map(({ x, y }) => `${x},${y}`);
    const isConditional = step.if || (step.runOn ?? 'Success') === 'Failure';
    return svg('polyline', { class: isConditional ? 'edge conditional' : 'edge', points: points.join(' '), 'marker-end': 'url(#arrow)' });
  });
  const boxes = steps.map((step) => {
    const { x, y } = graph.node(idOf(step.name));
    const status = statuses.find(({ name }) => name === step.name);
    const attributes = {
      class: `step ${toneOf(status?.phase ?? '')}`,
      href: linkOf(step),
      transform: `translate(${x - WIDTH / 2} ${y - HEIGHT / 2})`,
      'aria-label': `${step.name}: ${caption(step, status)}`,
      'aria-current': step.name === chosen && 'true',
      'data-key': step.name,
    };
    return svg(
      'a',
      attributes,
      svg('title', {}, [step.name, status?.message].filter(Boolean).join(': ')),
      svg('rect', { width: WIDTH, height: HEIGHT, rx: 8 }),
      svg('text', { x: 12, y: 22 }, cut(step.name)),
      svg('text', { class: 'state', x: 12, y: 40 }, cut(caption(step, status))),
    );
  });
  const tip = { id: 'arrow', viewBox: '0 0 8 8', refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: 'auto' };
  const { width, height } = graph.graph();
  const arrow = svg('marker', tip, svg('path', { d: 'M0 0 8 4 0 8z' }));
  return h('div', { class: 'graph' }, svg('svg', { width, height }, arrow, edges, boxes));
}

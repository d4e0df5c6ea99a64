/* The report's data, the choices that all views share, and numbers as people read them.
 * Names are somebody else's text: they reach the page only as text nodes, through `element`. */
/* exported report, sites, unlisted, state, onChange, change, choose, isShown, isDimmed, valueAt,
   colorOf, element, byId, swatch, formatAmount, formatCount, formatRate, formatTime, counted,
   COLORED_SITES */
'use strict';

const COLORED_SITES = 8;
const COUNT_FORMAT = new Intl.NumberFormat('en-US');
const SECOND = 1e6; // times are in microseconds

const report = JSON.parse(byId('data').textContent);

const sites = report.sites.map((site, index) => {
  const frameOf = (id) => {
    const [name, place, isInlined] = report.frames[id];
    return {id, name, place, isInlined};
  };
  const {name, place} = 'owner' in site ? frameOf(site.owner) : {name: '[no stack]', place: ''};
  return {...site, index, name, place, stack: site.stack.map(frameOf)};
});

/* How many sites and bytes did not fit in the page; of one verdict, unless that is null. */
function unlisted(verdict) {
  const sum = (list, valueOf) => list.reduce((total, item) => total + valueOf(item), 0);
  const all = report.verdicts.filter((entry) => !verdict || entry.name === verdict);
  const listed = sites.filter((site) => !verdict || site.verdict === verdict);
  return {
    sites: sum(all, (entry) => entry.sites) - listed.length,
    bytes: sum(all, (entry) => entry.bytes) - sum(listed, (site) => site.bytes),
  };
}

const state = {
  site: null, // the chosen one
  verdict: null, // show only sites that have it
  span: null, // [from, to] of the charts, when zoomed
  showsRss: true,
  look: 0, // counts the changes of size and color scheme
};

const listeners = [];

function onChange(keys, listener) {
  listeners.push({keys, listener});
}

function change(changes) {
  Object.assign(state, changes);
  for (const {keys, listener} of listeners) {
    if (keys.some((key) => key in changes)) listener();
  }
}

function isShown(site) {
  return !state.verdict || (Boolean(site) && site.verdict === state.verdict);
}

function isDimmed(site) {
  return state.site !== null && state.site !== site;
}

function choose(site) {
  change(!site || isShown(site) ? {site: site || null} : {site, verdict: null});
}

/* A history has the last change in each bucket of time. When in the bucket the others came is
 * unknown, so the value is ramped across it, unless `isStepped`. */
function valueAt(history, time, isStepped = false) {
  const {times, values, width} = history;
  let next = 0;
  for (let high = times.length; next < high;) {
    const middle = (next + high) >> 1;
    if (times[middle] <= time) next = middle + 1;
    else high = middle;
  }
  const before = next > 0 ? values[next - 1] : 0;
  if (isStepped || next === times.length) return before;
  const start = Math.max(Math.floor(times[next] / width) * width, next > 0 ? times[next - 1] : 0);
  if (time <= start) return before;
  return before + (values[next] - before) * (time - start) / (times[next] - start);
}

/* The name of a CSS variable. */
function colorOf(site) {
  if (site && site.index < COLORED_SITES) return `--site-${site.index}`;
  return site && site === state.site ? '--site-chosen' : '--other';
}

function byId(id) {
  return document.getElementById(id);
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function swatch(color) {
  const made = element('span', 'swatch');
  if (color) made.style.background = `var(${color})`;
  return made;
}

function formatCount(count, decimals = 0) {
  return COUNT_FORMAT.format(Number(count.toFixed(decimals)));
}

function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/* Bytes, or a plain number for a resource of handles. */
function formatAmount(amount) {
  if (!report.hasSizes) return formatCount(amount, Math.abs(amount) < 10 ? 1 : 0);
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let unit = 0;
  for (; Math.abs(amount) >= 1023.95 && unit + 1 < units.length; unit++) amount /= 1024;
  const isWhole = unit === 0 && (Math.abs(amount) >= 10 || Number.isInteger(amount));
  return `${amount.toFixed(isWhole ? 0 : 1)} ${units[unit]}`;
}

function formatRate(perSecond) {
  if (Math.abs(perSecond) >= 1) return `${formatAmount(perSecond)}/s`;
  if (Math.abs(perSecond) * 60 >= 1) return `${formatAmount(perSecond * 60)}/min`;
  return `${formatAmount(perSecond * 3600)}/h`;
}

/* With enough digits to tell apart times that differ by `step`. Without times, a line number. */
function formatTime(time, step) {
  if (!report.hasTimes) return `line ${formatCount(time)}`;
  const decimals = Math.min(6, Math.max(0, Math.ceil(-Math.log10(step / SECOND) - 1e-9)));
  return `${(time / SECOND).toFixed(decimals)} s`;
}

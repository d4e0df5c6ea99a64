/* What was held over time, stacked by site, with the growth of RSS and the marks. */
/* global Chart, report, sites, state, change, choose, isShown, isDimmed, valueAt, colorOf,
   cssColor, element, byId, swatch, formatAmount, counted */
/* exported Timeline */
'use strict';

const hasRss = report.hasSizes && report.rss.times.length > 0;

function rssAt(time) {
  return valueAt(report.rss, Math.max(time, report.rss.times[0]), true);
}

const firstRss = hasRss ? rssAt(report.start) : 0;

/* From the bottom up. The chosen site is lowest, where its shape is not bent by the others. */
function bandedSites() {
  const colored = sites.filter((site) => site !== state.site && colorOf(site) !== '--other');
  return [state.site, ...colored].filter((site) => site && isShown(site));
}

/* Gives the amount that the last band reaches up to at a time. */
function totalOfShown() {
  if (!state.verdict) return (time) => valueAt(report.held, time);
  const shown = sites.filter(isShown);
  return (time) => shown.reduce((sum, site) => sum + valueAt(site.history, time), 0);
}

class Timeline extends Chart {
  constructor(section) {
    super(section, ['showsRss']);
  }

  /* A site's history is coarser than the total's, so the bands are held to the total. */
  measure() {
    const columns = Math.ceil(this.right - this.left);
    this.times = Array.from({length: columns + 1},
      (_, column) => this.from + (this.to - this.from) * column / columns);
    this.totals = this.times.map(totalOfShown());
    this.bands = [];
    let lower = this.times.map(() => 0);
    for (const site of bandedSites()) {
      const below = lower;
      const upper = this.times.map(
        (time, i) => Math.min(below[i] + valueAt(site.history, time), this.totals[i]));
      this.bands.push({site, lower, upper});
      lower = upper;
    }
    this.bands.push({site: null, lower, upper: this.totals});
    this.rss = hasRss && state.showsRss ? this.times.map((time) => rssAt(time) - firstRss) : [];
  }

  drawScale() {
    const most = Math.max(1, ...this.totals, ...this.rss);
    const least = Math.min(0, ...this.rss);
    const step = 2 ** Math.max(0, Math.ceil(Math.log2((most - least) / 6)));
    const [low, high] = [least, most * 1.05];
    this.yOf = (amount) => this.bottom - (amount - low) / (high - low) * (this.bottom - this.top);
    for (let level = Math.ceil(low / step) * step; level <= high; level += step) {
      this.drawLevel(this.yOf(level), formatAmount(level + 0));
    }
  }

  trace(amounts, isBackwards = false) {
    for (let step = 0; step < amounts.length; step++) {
      const i = isBackwards ? amounts.length - 1 - step : step;
      this.context.lineTo(this.xOf(this.times[i]), this.yOf(amounts[i]));
    }
  }

  drawMarks() {
    this.context.fillStyle = cssColor('--accent');
    for (const time of report.marks.times) {
      if (time >= this.from && time <= this.to) {
        this.context.fillRect(Math.round(this.xOf(time)), 0, 1, 7);
      }
    }
  }

  paint() {
    const {context} = this;
    this.measure();
    this.drawScale();
    for (const {site, lower, upper} of this.bands) {
      context.globalAlpha = isDimmed(site) ? 0.3 : 1;
      context.fillStyle = cssColor(colorOf(site));
      context.beginPath();
      this.trace(upper);
      this.trace(lower, true);
      context.fill();
    }
    context.globalAlpha = 1;
    context.strokeStyle = cssColor('--ink');
    context.lineWidth = 1.25;
    context.setLineDash([5, 3]);
    context.beginPath();
    this.trace(this.rss);
    context.stroke();
    this.drawMarks();
    this.drawLegend();
  }

  drawLegend() {
    const toggle = (className, isPressed, onclick, ...children) => {
      const button = element('button', className, ...children);
      button.setAttribute('aria-pressed', isPressed);
      return Object.assign(button, {onclick});
    };
    const entries = bandedSites().sort((a, b) => a.index - b.index).map((site) => toggle(
      '', site === state.site, () => choose(site === state.site ? null : site),
      swatch(colorOf(site)), `#${site.index + 1} ${site.name}`));
    entries.push(element('span', 'muted', swatch('--other'), 'all else'));
    if (hasRss) {
      entries.push(toggle('rss', state.showsRss, () => change({showsRss: !state.showsRss}),
        swatch(), `RSS growth, from ${formatAmount(firstRss)}`));
    }
    if (report.marks.times.length > 0) {
      const count = valueAt(report.marks, Infinity);
      entries.push(element('span', 'marks muted', swatch(), counted(count, 'mark')));
    }
    const legend = byId('legend');
    const focused = [...legend.children].indexOf(document.activeElement);
    legend.replaceChildren(...entries);
    if (entries[focused]) entries[focused].focus();
  }

  inspect(x, y) {
    const column = Math.round(x - this.left);
    if (column < 0 || column >= this.times.length) return null;
    const time = this.times[column];
    const band = this.bands.find(({lower, upper}) => upper[column] > lower[column] &&
      y <= this.yOf(lower[column]) && y >= this.yOf(upper[column]));
    const site = band ? band.site : null;
    const lines = [element('b', '', this.labelOf(time))];
    if (site) {
      lines.push([swatch(colorOf(site)), `#${site.index + 1} ${site.name}: `,
        `about ${formatAmount(valueAt(site.history, time))}`]);
    }
    lines.push(`${state.verdict || 'all'} sites: ${formatAmount(this.totals[column])}`);
    if (hasRss) lines.push(`RSS: ${formatAmount(rssAt(time))}`);
    if (report.marks.times.length > 0) {
      lines.push(`after ${counted(valueAt(report.marks, time, true), 'mark')}`);
    }
    return {site, lines};
  }
}

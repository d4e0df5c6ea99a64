/* Every unfreed block, by its size and when it was allocated. Handles have no size, so theirs get
 * a row for each site. */
/* global Chart, report, sites, state, isShown, isDimmed, colorOf, cssColor, element, byId, swatch,
   formatAmount, counted */
/* exported Scatter */
'use strict';

const REACH_PIXELS = 10;
const CROWD = 1000; // more dots than this are small squares, which are much quicker to draw

class Scatter extends Chart {
  constructor(section) {
    super(section, []);
    const {total, x, size, site} = report.points;
    this.points = x.map((time, i) => ({
      time,
      size: size[i],
      site: sites[site[i]] || null,
      level: report.hasSizes ? Math.log2(Math.max(size[i], 0.5)) : -site[i],
    }));
    this.low = this.points.reduce((low, point) => Math.min(low, point.level), Infinity) - 0.6;
    this.high = this.points.reduce((high, point) => Math.max(high, point.level), -Infinity) + 0.6;

    if (!report.hasSizes) {
      section.querySelector('h2').textContent = 'Unreleased handles';
      section.querySelector('.hint').textContent = 'When each was acquired, by site.';
    }
    byId('thinned').hidden = x.length === total;
    byId('thinned').textContent = `Thinned to ${counted(x.length, 'dot')} for ` +
      `${counted(total, 'block')}. Only crowded places lost dots; the totals count every block.`;
  }

  yOf(level) {
    return this.bottom - (level - this.low) / (this.high - this.low) * (this.bottom - this.top);
  }

  drawScale() {
    const step = Math.ceil((this.high - this.low) / 7);
    for (let level = Math.ceil(this.low / step) * step; level <= this.high; level += step) {
      if (!report.hasSizes) {
        this.drawLevel(this.yOf(level), -level < sites.length ? `#${1 - level}` : 'all else');
      } else if (level >= -1) {
        this.drawLevel(this.yOf(level), formatAmount(Math.floor(2 ** level)));
      }
    }
  }

  /* In layers, so that the first sites lie on top. A chosen site is the only one in color. */
  layers() {
    const bySite = new Map();
    for (const point of this.visible) {
      const site = isDimmed(point.site) || colorOf(point.site) === '--other' ? null : point.site;
      if (!bySite.has(site)) bySite.set(site, []);
      bySite.get(site).push(point);
    }
    const depth = (site) => (site ? site.index : sites.length);
    return [...bySite].sort(([a], [b]) => depth(b) - depth(a));
  }

  paint() {
    const {context} = this;
    this.drawScale();
    this.visible = this.points.filter(
      (point) => point.time >= this.from && point.time <= this.to && isShown(point.site));
    for (const [site, points] of this.layers()) {
      const isCrowded = points.length > CROWD;
      const radius = (isCrowded ? 1 : 2.5) + (site && site === state.site ? 0.5 : 0);
      const taken = new Set();
      context.globalAlpha = isDimmed(site) ? 0.5 : 1;
      context.fillStyle = cssColor(colorOf(site));
      for (const point of points) {
        const [x, y] = [Math.round(this.xOf(point.time)), Math.round(this.yOf(point.level))];
        if (taken.has(x * 4096 + y)) continue;
        taken.add(x * 4096 + y);
        if (isCrowded) {
          context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
        } else {
          context.beginPath();
          context.arc(x, y, radius, 0, 2 * Math.PI);
          context.fill();
        }
      }
    }
    context.globalAlpha = 1;
  }

  /* Among dots that overlap, the one that is drawn on top wins. */
  nearest(x, y) {
    let best = null;
    let bestScore = Infinity;
    for (const point of this.visible) {
      const distance = Math.hypot(this.xOf(point.time) - x, this.yOf(point.level) - y);
      if (distance > REACH_PIXELS) continue;
      const depth = point.site ? point.site.index / sites.length : 1;
      const score = Math.max(distance, 3) + depth / 10 + distance / 1e6;
      if (score < bestScore) [best, bestScore] = [point, score];
    }
    return best;
  }

  inspect(x, y) {
    const point = this.nearest(x, y);
    if (!point) return null;
    const {site, size, time} = point;
    const what = report.hasSizes ? counted(size, 'byte') : 'a handle';
    const who = site ? `#${site.index + 1} ${site.name}` : 'a site that this page leaves out';
    return {
      site,
      lines: [element('b', '', `${what} at ${this.labelOf(time)}`), [swatch(colorOf(site)), who]],
    };
  }
}

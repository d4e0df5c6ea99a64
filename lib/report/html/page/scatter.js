/* Every unfreed block, by its size and when it was allocated. Handles have no size, so theirs get
 * a row for each finding. */
/* global Chart, report, findings, parts, labelOf, state, isInView, isChosen, cssColor, element,
   byId, swatch, setNote, formatAmount, counted */
/* exported Scatter */
'use strict';

const REACH_PIXELS = 10;
const CROWD = 1000; // more dots than this are small squares, which are much quicker to draw

function rankOf(part) {
  return part.finding ? part.finding.index : findings.length;
}

/* The lower lies on top: the choice, and then the first findings. */
function depthOf(part) {
  return isChosen(part) ? -1 : rankOf(part);
}

/* A choice is the only one that is not gray, and a pale color would not stand out from that. */
function dotColor(part) {
  const {color, hasShade, verdict} = part.holder;
  if (!state.choice) return color;
  if (!isChosen(part)) return '--other';
  return hasShade ? color : `--${verdict}`;
}

class Scatter extends Chart {
  constructor(section) {
    super(section, []);
    const {total, x, size, part} = report.points;
    const numbered = new Map(parts.map((each) => [each.part, each]));
    this.points = x.map((time, i) => {
      const own = numbered.get(part[i]);
      const level = report.hasSizes ? Math.log2(Math.max(size[i], 0.5)) : -rankOf(own);
      return {time, size: size[i], part: own, level};
    });
    this.hint = section.querySelector('.hint');
    if (!report.hasSizes) section.querySelector('h2').textContent = 'Unreleased handles';
    setNote(byId('thinned'), x.length < total && `Thinned to ${counted(x.length, 'dot')} for ` +
      `${counted(total, 'block')}. Only crowded places lost dots; the totals count every block.`);
  }

  yOf(level) {
    return this.bottom - (level - this.low) / (this.high - this.low) * (this.bottom - this.top);
  }

  drawScale(points) {
    this.low = points.reduce((low, point) => Math.min(low, point.level), Infinity) - 0.6;
    this.high = points.reduce((high, point) => Math.max(high, point.level), -Infinity) + 0.6;
    const step = Math.ceil((this.high - this.low) / 7);
    for (let level = Math.ceil(this.low / step) * step; level <= this.high; level += step) {
      if (!report.hasSizes) {
        this.drawLevel(this.yOf(level), -level < findings.length ? `#${1 - level}` : 'all else');
      } else if (level >= -1) {
        this.drawLevel(this.yOf(level), formatAmount(Math.floor(2 ** level)));
      }
    }
  }

  /* One for each color, from the bottom up. */
  layers() {
    const byColor = new Map();
    for (const point of this.visible) {
      const {part} = point;
      const color = dotColor(part);
      if (!byColor.has(color)) byColor.set(color, {color, depth: Infinity, points: []});
      const layer = byColor.get(color);
      layer.depth = Math.min(layer.depth, depthOf(part));
      layer.points.push(point);
    }
    return [...byColor.values()].sort((a, b) => b.depth - a.depth);
  }

  drawLayer({color, depth, points}) {
    const {context} = this;
    const isCrowded = points.length > CROWD;
    const radius = (isCrowded ? 1 : 2.5) + (depth < 0 ? 0.5 : 0);
    const taken = new Set();
    context.fillStyle = cssColor(color);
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

  paint() {
    const shown = this.points.filter(({part}) => isInView(part.holder) || isChosen(part));
    this.drawScale(shown);
    this.visible = shown.filter((point) => point.time >= this.from && point.time <= this.to);
    for (const layer of this.layers()) this.drawLayer(layer);

    // Innocent blocks come in rows too, so only a leak is called one.
    const showsLeak = this.visible.some(
      ({part}) => part.holder.verdict === 'leak' && (!state.choice || isChosen(part)));
    const axes = report.hasSizes ? 'Size against when allocated' : 'When each was acquired';
    this.hint.textContent = `${axes}${showsLeak ? ': a leak is a row of red dots' : ''}.`;
  }

  /* Among dots that overlap, the one that is drawn on top wins. */
  nearest(x, y) {
    let best = null;
    let bestScore = Infinity;
    for (const point of this.visible) {
      const distance = Math.hypot(this.xOf(point.time) - x, this.yOf(point.level) - y);
      if (distance > REACH_PIXELS) continue;
      const depth = depthOf(point.part) / findings.length;
      const score = Math.max(distance, 3) + depth / 10 + distance / 1e6;
      if (score < bestScore) [best, bestScore] = [point, score];
    }
    return best;
  }

  inspect(x, y) {
    const point = this.nearest(x, y);
    if (!point) return null;
    const {finding, holder} = point.part;
    const what = report.hasSizes ? counted(point.size, 'byte') : 'a handle';
    const who = finding ? labelOf(finding) : 'a finding that this page leaves out';
    return {
      finding,
      lines: [element('b', '', `${what} at ${this.timeLabel(point.time)}`),
        [swatch(holder.color), `${who} (${holder.verdict})`]],
    };
  }
}

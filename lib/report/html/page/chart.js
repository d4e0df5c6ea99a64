/* What the two charts share: a canvas with axes, one span of time, zooming, and the tooltip. */
/* global report, state, change, onChange, choose, element, byId, holdingStill, formatTime */
/* exported Chart, cssColor, showTooltip, hideTooltip */
'use strict';

const MARGIN = {left: 68, right: 12, top: 12, bottom: 22};
const DRAG_PIXELS = 6;

function cssColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

function showTooltip(event, lines) {
  const tooltip = byId('tooltip');
  tooltip.replaceChildren(...lines.map((line) => element('div', '', ...[].concat(line))));
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const {clientWidth, clientHeight} = document.documentElement;
  const place = (at, size, room) => Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size);
  tooltip.style.top = `${place(event.clientY, tooltip.offsetHeight, clientHeight)}px`;
  tooltip.style.left = `${place(event.clientX, tooltip.offsetWidth, clientWidth)}px`;
}

function hideTooltip() {
  byId('tooltip').hidden = true;
}

function wholeSpan() {
  const end = Math.max(report.end, report.start + 1);
  return [report.start, report.points.x.reduce((most, x) => Math.max(most, x), end)];
}

/* The first of 1, 2, 5, 10, 20... that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

/* A subclass has `paint()`, and `inspect(x, y)`, which gives the {finding, lines} there. */
class Chart {
  constructor(section, keys) {
    this.canvas = section.querySelector('canvas');
    this.context = this.canvas.getContext('2d');
    this.unzoom = section.querySelector('.unzoom');
    this.brush = element('div', 'brush');
    this.brush.hidden = true;
    this.canvas.after(this.brush);
    this.dragStart = this.earlierChoice = null;

    this.unzoom.onclick = () => change({span: null});
    // The first click of two must not cost the choice.
    this.canvas.onmousedown = (event) => {
      if (event.detail === 1) this.earlierChoice = state.choice;
    };
    this.canvas.ondblclick = () => change({span: null, choice: this.earlierChoice});
    this.canvas.onpointerdown = (event) => this.press(event);
    this.canvas.onpointermove = (event) => this.move(event);
    this.canvas.onpointerup = (event) => this.release(event);
    this.canvas.onpointercancel = () => this.endDrag();
    this.canvas.onpointerleave = hideTooltip;
    onChange(['choice', 'view', 'span', 'look', ...keys], () => this.draw());
  }

  xOf(time) {
    return this.left + (time - this.from) / (this.to - this.from) * (this.right - this.left);
  }

  timeOf(x) {
    const share = Math.min(1, Math.max(0, (x - this.left) / (this.right - this.left)));
    return this.from + share * (this.to - this.from);
  }

  timeLabel(time) {
    return formatTime(time, (this.to - this.from) / 500);
  }

  draw() {
    const {canvas, context} = this;
    const {clientWidth, clientHeight} = canvas;
    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = '11px system-ui, sans-serif';
    this.left = MARGIN.left;
    this.right = Math.max(clientWidth - MARGIN.right, MARGIN.left + 1);
    this.top = MARGIN.top;
    this.bottom = clientHeight - MARGIN.bottom;
    [this.from, this.to] = state.span || wholeSpan();
    this.unzoom.hidden = !state.span;
    this.drawTimeAxis();
    this.paint();
  }

  drawTimeAxis() {
    const {context} = this;
    const step = roundStep((this.to - this.from) * 70 / (this.right - this.left));
    context.textBaseline = 'top';
    context.fillStyle = cssColor('--muted');
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      const x = Math.round(this.xOf(tick * step));
      context.textAlign = x > this.right - 16 ? 'right' : 'center';
      context.fillRect(x, this.bottom, 1, 4);
      context.fillText(formatTime(tick * step, step), x > this.right - 16 ? x + 10 : x,
        this.bottom + 8);
    }
  }

  drawLevel(y, label) {
    const {context} = this;
    context.fillStyle = cssColor('--line');
    context.fillRect(this.left, Math.round(y), this.right - this.left, 1);
    context.fillStyle = cssColor('--muted');
    context.textAlign = 'right';
    context.textBaseline = 'middle';
    context.fillText(label.replace('.0 ', ' ').replace(/ handles?$/, ''), this.left - 8, y);
  }

  isDragging(event) {
    return this.dragStart !== null && Math.abs(event.offsetX - this.dragStart) > DRAG_PIXELS;
  }

  endDrag() {
    this.dragStart = null;
    this.brush.hidden = true;
  }

  press(event) {
    if (event.button !== 0) return;
    this.dragStart = event.offsetX;
    this.canvas.setPointerCapture(event.pointerId);
  }

  draggedSpan(event) {
    return [this.dragStart, event.offsetX].map((x) => this.timeOf(x)).sort((a, b) => a - b);
  }

  move(event) {
    this.brush.hidden = !this.isDragging(event);
    const found = this.brush.hidden && this.inspect(event.offsetX, event.offsetY);
    if (found) showTooltip(event, found.lines);
    else hideTooltip();
    if (!this.brush.hidden) {
      const [left, right] = this.draggedSpan(event).map((time) => this.xOf(time));
      Object.assign(this.brush.style, {left: `${left}px`, width: `${right - left}px`});
    }
  }

  release(event) {
    if (this.isDragging(event)) {
      const [from, to] = this.draggedSpan(event);
      if (to - from >= 1) change({span: [from, to]});
    } else if (this.dragStart !== null) {
      const found = this.inspect(event.offsetX, event.offsetY);
      const finding = found && found.finding;
      const isNew = finding && !(state.choice && state.choice.finding === finding);
      if (isNew) holdingStill(this.canvas, () => choose(finding));
    }
    this.endDrag();
  }
}

// Cuts, colours and labels the three slices. viewers/slices.py supplies the arguments.
const NIGHT = [13, 19, 25]
const OUTLINE = [124, 196, 184, 0, false]
const NOTABLE_CHANGE = 0.1
// The axis that each key moves the crosshair along, and by how many mm.
const KEYS = {
  ArrowLeft: [0, -2], ArrowRight: [0, 2], ArrowDown: [1, -2], ArrowUp: [1, 2],
  PageDown: [2, -2], PageUp: [2, 2], Enter: [0, 0],
}
const viewers = new WeakMap()

const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16))
const signed = (value, digits) => value.toFixed(digits).replace("-", "−")
const short = (value) => String(+value.toPrecision(2)).replace("-", "−")
const append = (columns, row) => Object.values(columns).forEach((list, at) => list.push(row[at]))

class Viewer {
  constructor(args) {
    Object.assign(this, args, args.layout)
    this.strides = [this.shape[1] * this.shape[2], this.shape[2], 1]
    this.cursor = this.origin.map((mm) => -mm)
    this.region = -1
    this.hovered = null
  }

  get isMap() {
    return this.map.data.level.length > 0
  }

  // The template's axes run to the right, the front and the top.
  flipped(pane) {
    return pane.across === 0 && this.link.radiological
  }

  voxelAt(x, y) {
    for (const pane of this.panes) {
      const [u, v] = [Math.floor(x - pane.x), Math.floor(y - pane.y)]
      const width = this.shape[pane.across]
      if (u < 0 || u >= width || v < 0 || v >= this.shape[pane.up]) continue
      const voxel = [...this.cursor]
      voxel[pane.across] = this.flipped(pane) ? width - 1 - u : u
      voxel[pane.up] = v
      return voxel
    }
    return null
  }

  offset(voxel) {
    return voxel.reduce((sum, at, axis) => sum + at * this.strides[axis], 0)
  }

  // A map stays on its own grid. This finds its voxel nearest the template's, or -1.
  mapFinder() {
    const [[ni, nj, nk], [a, b, c]] = [this.grid.data.shape[0], this.grid.data.steps[0]]
    const along = (row, at) => Math.round(row[0] * at[0] + row[1] * at[1] + row[2] * at[2] + row[3])
    return (voxel) => {
      const i = along(a, voxel), j = along(b, voxel), k = along(c, voxel)
      return i >= 0 && i < ni && j >= 0 && j < nj && k >= 0 && k < nk ? (i * nj + j) * nk + k : -1
    }
  }

  get leastEffect() {
    return this.points ? 0 : this.link.least_effect
  }

  rowAt(voxel) {
    return (this.volumes.data.rows?.[this.offset(voxel)] ?? 0) - 1
  }

  // For each atlas row, the study's region with the highest value there.
  strongest() {
    const {row, value} = this.values.data
    const best = new Map()
    row.forEach((at, region) => {
      if (at >= 0 && !(Math.abs(value[best.get(at)]) >= Math.abs(value[region]))) best.set(at, region)
    })
    return best
  }

  // Colour and opacity for each value of the volume that is drawn.
  colours() {
    const [palette, high] = [this.scale.data.palette[0], this.scale.data.high[0]]
    const {threshold} = this.link
    if (this.isMap) {
      const blank = this.scale.data.low[0] < 0 ? 127 : 0
      const shown = (level) => Math.abs(level - blank) / 127 > this.leastEffect
      return palette.map((hex, level) => (shown(level) ? [...rgb(hex), 0.95] : null))
    }
    const table = new Array(this.names.length + 1).fill(null)
    for (const [row, region] of this.strongest()) {
      const value = this.values.data.value[region]
      const [size, low] = [Math.abs(value), this.scale.data.low[0]]
      const chosen = size > (low < 0 ? NOTABLE_CHANGE : threshold)
      const colour = rgb(palette[Math.round((255 * (value - low)) / (high - low))])
      const fill = [...colour, chosen ? 0.92 : Math.min(0.45, 2.5 * size), chosen]
      table[row + 1] = this.outlines ? OUTLINE : fill
    }
    return table
  }

  cut(pane, table) {
    const {anatomy, rows} = this.volumes.data
    const levels = this.isMap ? this.map.data.level : rows
    const [width, height] = [this.shape[pane.across], this.shape[pane.up]]
    const [du, dv] = [this.strides[pane.across], this.strides[pane.up]]
    const through = 3 - pane.across - pane.up
    const corner = this.cursor[through] * this.strides[through]
    const chosen = ((this.isMap ? this.focus.data.row[0] : this.values.data.row[this.link.region]) ?? -2) + 1
    const {strength} = this.map.data
    const called = -100 * Math.log10(this.link.fdr)
    const pale = new Set([chosen])
    this.values.data.row.forEach((row, at) => this.values.data.value[at] <= this.link.fdr && pale.add(row + 1))
    const flipped = this.flipped(pane)
    const [inMap, voxel] = [this.isMap && this.mapFinder(), [...this.cursor]]
    const pixels = new Uint8ClampedArray(4 * width * height)
    for (let v = 0; v < height; v++) {
      for (let u = 0; u < width; u++) {
        const at = corner + u * du + v * dv
        const to = 4 * (v * width + (flipped ? width - 1 - u : u))
        const row = rows ? rows[at] : 0
        const edge = row > 0 &&
          (rows[at - du] !== row || rows[at + du] !== row || rows[at - dv] !== row || rows[at + dv] !== row)
        voxel[pane.across] = u
        voxel[pane.up] = v
        const place = inMap ? inMap(voxel) : at
        const colour = levels && place >= 0 ? table[levels[place]] : null
        let opacity = colour ? colour[3] : 0
        if (colour && this.outlines) opacity = row === chosen ? 0.55 : 0.4 * edge
        if (colour && strength && strength[place] < called) opacity = pale.has(row) ? 0.5 : 0
        const grey = (anatomy[at] * anatomy[at]) / 330
        for (let c = 0; c < 3; c++) {
          const shade = (NIGHT[c] + grey) * (1 - opacity) + (colour ? colour[c] * opacity : 0)
          pixels[to + c] = edge && row === chosen ? 255 : edge && colour?.[4] ? 0.6 * shade : shade
        }
        pixels[to + 3] = 255
      }
    }
    return this.image(pixels, width, height)
  }

  image(pixels, width, height) {
    const {Uint32NDArray} = Bokeh.require("core/util/ndarray")
    return new Uint32NDArray(pixels.buffer, [height, width])
  }

  drawImages() {
    const table = this.colours()
    const ramp = new Uint8ClampedArray(this.scale.data.palette[0].flatMap((hex) => [...rgb(hex), 255]))
    const {bar, shape} = this
    const images = {image: [], x: [], y: [], dw: [], dh: []}
    for (const pane of this.panes) {
      append(images, [this.cut(pane, table), pane.x, pane.y, shape[pane.across], shape[pane.up]])
    }
    if (!this.outlines) append(images, [this.image(ramp, 1, 256), bar.x, bar.y, bar.width, bar.height])
    this.put(this.images, images)
  }

  caption() {
    const voxel = this.hovered ?? this.cursor
    const row = this.rowAt(voxel)
    const parts = row >= 0 ? [this.names[row]] : []
    if (this.isMap) {
      const [[low], [high]] = [this.scale.data.low, this.scale.data.high]
      const level = this.map.data.level[this.mapFinder()(voxel)]
      // This scale stops short of the map's extremes.
      const beyond = (this.points && {0: "≤ ", 254: "≥ "}[level]) || ""
      if (low < 0 && level !== undefined && level !== 127) parts.push(beyond + short(((level - 127) / 127) * high))
    } else if (row >= 0) {
      const value = this.values.data.value[this.strongest().get(row)]
      if (value === undefined) parts.push("not measured")
      else if (!this.outlines) parts.push(signed(value, 2))
    }
    return parts.join("  ·  ")
  }

  drawMarks() {
    const {bar, shape, cursor} = this
    const lines = {x0: [], y0: [], x1: [], y1: [], alpha: []}
    const texts = {x: [], y: [], text: [], align: [], colour: []}
    const line = (...values) => append(lines, values)
    const text = (x, y, words, align = "center", colour = "#9fb0c0") => append(texts, [x, y, words, align, colour])

    for (const pane of this.panes) {
      const [width, height] = [shape[pane.across], shape[pane.up]]
      const x = pane.x + 0.5 + (this.flipped(pane) ? width - 1 - cursor[pane.across] : cursor[pane.across])
      const y = pane.y + 0.5 + cursor[pane.up]
      line(pane.x, y, x - 4, y, 0.45)
      line(x + 4, y, pane.x + width, y, 0.45)
      line(x, pane.y, x, y - 4, 0.45)
      line(x, y + 4, x, pane.y + height, 0.45)
      const ends = pane.across === 1 ? "PA" : this.flipped(pane) ? "RL" : "LR"
      text(pane.x + 2, -7, ends[0], "left", "#e8eef4")
      text(pane.x + width - 2, -7, ends[1], "right", "#e8eef4")
      const through = 3 - pane.across - pane.up
      text(pane.x + width / 2, -7, `${"xyz"[through]} = ${signed(cursor[through] + this.origin[through], 0)}`)
    }
    const [low, high] = [this.scale.data.low[0], this.scale.data.high[0]]
    const height = (value) => bar.y + ((value - low) / (high - low)) * bar.height
    for (const value of this.outlines ? [] : [low, (low + high) / 2, high]) {
      text(bar.x + bar.width + 4, height(value), low > 0 ? String(+value.toFixed(3)) : short(value), "left")
    }
    const thresholded = !this.outlines && !this.points && (low === 0 || this.isMap)
    const threshold = this.isMap ? this.leastEffect * high : this.link.threshold
    for (const cut of [threshold, -threshold].filter((t) => thresholded && t >= low && t <= high)) {
      line(bar.x - 3, height(cut), bar.x + bar.width + 2, height(cut), 1)
    }
    text(2, shape[1] + 3, this.caption(), "left", "#ffffff")
    this.put(this.lines, lines)
    this.put(this.texts, texts)
  }

  // In place, so that nothing is sent to the server.
  put(source, columns) {
    Object.assign(source.data, columns)
    source.change.emit()
  }

  select(region) {
    const [stride] = this.focus.data.stride
    this.clicked = this.values.data.row[region]
    if (this.isMap) this.link.cell = region * stride + (this.link.cell % stride)
    else this.link.region = this.region = region
  }

  followSelection() {
    if (this.points) {
      const within = (mm, axis) => Math.min(Math.max(Math.round(mm - this.origin[axis]), 0), this.shape[axis] - 1)
      this.cursor = this.link.point.map(within)
      return
    }
    if (this.isMap) {
      const [voxel] = this.focus.data.voxel
      if (!voxel || voxel === this.sought) return
      // After a click the crosshair is already where the user wants it.
      if (this.focus.data.row[0] !== this.clicked) this.cursor = [...voxel]
      Object.assign(this, {sought: voxel, clicked: null})
      return
    }
    const row = this.values.data.row[this.link.region]
    if (row === undefined || this.link.region === this.region) return
    this.region = this.link.region
    if (this.anchors[row]) this.cursor = [...this.anchors[row]]
  }

  handle({event_name: event, x, y}) {
    if (event === "mousemove" || event === "mouseleave") {
      this.hovered = event === "mousemove" ? this.voxelAt(x, y) : null
      if (this.caption() !== this.texts.data.text.at(-1)) this.drawMarks()
      return
    }
    this.moveTo(event && (this.voxelAt(x, y) ?? this.cursor), event !== "pan")
  }

  moveTo(voxel, selects) {
    if (voxel) {
      Object.assign(this, {cursor: voxel, hovered: null})
      const region = this.strongest().get(this.rowAt(voxel))
      if (this.points) this.link.point = voxel.map((at, axis) => at + this.origin[axis])
      else if (selects && region !== undefined) this.select(region)
    }
    this.followSelection()
    this.drawImages()
    this.drawMarks()
  }

  takeKeys(element) {
    const ariaLabel = "Slices. Arrow and page keys move, and Enter selects."
    Object.assign(element, {tabIndex: 0, role: "application", ariaLabel})
    element.onkeydown = (event) => {
      if (!(event.key in KEYS)) return
      event.preventDefault()
      const [[axis, step], voxel] = [KEYS[event.key], [...this.cursor]]
      const to = voxel[axis] + (axis === 0 && this.link.radiological ? -step : step)
      voxel[axis] = Math.min(Math.max(to, 0), this.shape[axis] - 1)
      this.moveTo(voxel, event.key === "Enter")
    }
  }
}

export default (args, cause) => {
  if (!viewers.has(args.images)) viewers.set(args.images, new Viewer(args))
  const viewer = viewers.get(args.images)
  const view = "inner_width" in cause && Bokeh.index.find_one(cause)
  if (view) viewer.takeKeys(view.el)
  viewer.handle(cause)
}

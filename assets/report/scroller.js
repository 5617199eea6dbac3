// Sliders and buttons for the slice viewer, so that it works by keyboard. They act as drags.
async function mountScroller(root, {item, stops}) {
  const views = await Bokeh.embed.embed_item(item, root.querySelector(".slices"))
  const figure = views.roots[0].model
  const [viewer] = figure.js_event_callbacks.pan
  const {layout, link, texts} = viewer.args instanceof Map ? Object.fromEntries(viewer.args) : viewer.args
  const sliders = [...root.querySelectorAll(".axes input")]

  const goTo = async (point) => {
    const voxel = point.map((mm, axis) => Math.round(mm) - layout.origin[axis])
    for (const {across, up, x, y} of layout.panes.slice(0, 2)) {
      const flipped = across === 0 && link.radiological
      const u = flipped ? layout.shape[0] - 1 - voxel[0] : voxel[across]
      await viewer.execute({event_name: "pan", x: x + u + 0.5, y: y + voxel[up] + 0.5})
    }
  }
  const follow = () => {
    for (const text of texts.data.text.slice(0, -1)) {
      const [, axis, mm] = /^([xyz]) = (.+)$/.exec(text) ?? []
      if (axis) sliders["xyz".indexOf(axis)].value = mm.replace("−", "-")
    }
    root.querySelector(".stops output").textContent = texts.data.text.at(-1) ?? ""
  }
  texts.change.connect(follow)

  sliders.forEach((slider, axis) => {
    Object.assign(slider, {min: layout.origin[axis], max: layout.origin[axis] + layout.shape[axis] - 1})
    slider.oninput = () => goTo(sliders.map((each) => each.valueAsNumber))
  })
  root.querySelectorAll(".stops button").forEach((button, at) => (button.onclick = () => goTo(stops[at])))
  root.querySelector(".stops input").onchange = ({target}) => (link.radiological = target.checked)
  await viewer.execute(figure)
  if (stops.length) await goTo(stops[0])
  return views
}

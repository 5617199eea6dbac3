const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties)

// Long names often differ only in their ends, so a narrow cell gives up the middle.
function keepEnd(td) {
  const letters = [...td.textContent]
  if (letters.length <= 16) return
  const parts = [letters.slice(0, -7), letters.slice(-7)]
  td.replaceChildren(make("div"))
  td.firstChild.append(...parts.map((part) => make("span", {textContent: part.join("")})))
}

function cell(content) {
  const {text, tip = text, colour = "", bar, tick} = typeof content === "string" ? {text: content} : content
  const td = make("td", {textContent: text, title: tip})
  if (bar === undefined) {
    td.style.color = colour
  } else {
    td.className = "bar"
    td.style.cssText = `--share: ${100 * bar}%; --colour: ${colour}`
    if (tick !== undefined) td.style.setProperty("--tick", `${1.5 + 97 * tick}%`)
  }
  return td
}

// A search box and page buttons. The server answers with other rows.
function pager(model) {
  const search = make("input", {type: "search", placeholder: "Find", ariaLabel: "Find by name"})
  const place = make("span", {role: "status"})
  const [back, next] = [["‹", "Previous page", -1], ["›", "Next page", 1]].map(([textContent, ariaLabel, step]) =>
    make("button", {textContent, ariaLabel, onclick: () => (model.page = model.content.paging.number + step)}))
  let typing
  search.oninput = () => {
    clearTimeout(typing)
    typing = setTimeout(() => Object.assign(model, {search: search.value, page: 0}), 120)
  }
  const bar = make("div", {className: "pager"})
  bar.append(search, place, back, next)
  const draw = () => {
    const {number = 0, last = 0, text = ""} = model.content.paging ?? {}
    bar.hidden = !model.content.paging
    place.textContent = text
    back.disabled = number === 0
    next.disabled = number === last
  }
  return {bar, draw}
}

export function render({model, view}) {
  const box = make("div", {className: "rows"})
  const link = model.picks ? view.model.document.get_model_by_name("link") : null
  const [frame, footer] = [make("div"), pager(model)]
  frame.append(box, footer.bar)
  let lines = []
  let listed = ""

  const mark = () => {
    model.content.rows.forEach(({key, value}, at) => {
      lines[at].classList.toggle("current", key === link[model.picks])
      lines[at].classList.toggle("below", model.cut !== "" && !(value > link[model.cut]))
    })
  }
  const reveal = () => {
    const line = box.querySelector(".current")
    if (!line) return
    const [top, bottom] = [line.offsetTop - 28, line.offsetTop + line.offsetHeight - box.clientHeight]
    box.scrollTop = Math.min(Math.max(box.scrollTop, bottom), top)
  }
  const row = ({key, cells}, at) => {
    const tr = make("tr")
    tr.append(...cells.map(cell))
    keepEnd(tr.firstChild)
    if (!link) return tr
    tr.tabIndex = at === 0 ? 0 : -1
    tr.onclick = () => (link[model.picks] = key)
    tr.onkeydown = (event) => {
      const next = {ArrowDown: lines[at + 1], ArrowUp: lines[at - 1], Enter: tr}[event.key]
      if (!next) return
      event.preventDefault()
      next.focus()
      next.click()
    }
    return tr
  }
  const draw = () => {
    const focused = lines.indexOf(box.getRootNode().activeElement)
    const table = make("table")
    const heads = model.content.columns.map((text) => make("th", {textContent: text, title: text}))
    table.createTHead().insertRow().append(...heads)
    lines = model.content.rows.map(row)
    table.createTBody().append(...lines)
    box.replaceChildren(table)
    lines[focused]?.focus({preventScroll: true})
    if (link) mark()
    footer.draw()
    frame.classList.toggle("paged", !footer.bar.hidden)
    const now = model.content.paging?.text ?? ""
    if (now !== listed) box.scrollTop = 0
    listed = now
  }
  if (link) {
    view.connect(link.properties[model.picks].change, () => (mark(), reveal()))
    if (model.cut) view.connect(link.properties[model.cut].change, mark)
  }
  model.on("content", draw)
  draw()
  return frame
}

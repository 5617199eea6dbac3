const encoded = (file) => new Promise((done, fail) => {
  const reader = new FileReader()
  reader.onload = () => done([file.name, reader.result.slice(reader.result.indexOf(",") + 1)])
  reader.onerror = fail
  reader.readAsDataURL(file)
})

export function render({model}) {
  const box = document.createElement("div")
  box.innerHTML = `<button class="bk-btn wide">Upload files…</button><input type="file" multiple hidden>`
  const [button, input] = box.children
  button.onclick = () => input.click()
  input.onchange = async () => {
    const files = [...input.files]
    // A larger message would close the connection, and lose the page's work with it.
    const size = files.reduce((sum, file) => sum + file.size, 0)
    model.send_msg(size > model.most_bytes ? {size} : {size, files: await Promise.all(files.map(encoded))})
    input.value = ""
  }
  return box
}

// The console's only script. Without it a live page reloads; with it the page is renewed in place, keeps its focus and
// its scroll position, and says so when it cannot be renewed. It is a string, so that it survives an app's bundler.

export const SCRIPT = `
const main = document.querySelector('main')
const alarm = document.querySelector('#outdated')

function renew(old, fresh) {
  if (old.isEqualNode(fresh)) return
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh)
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === 'open') continue
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name))
    else old.removeAttribute(name)
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]]
  olds.forEach((child, at) => (freshes[at] ? renew(child, freshes[at]) : child.remove()))
  old.append(...freshes.slice(olds.length))
}

async function fetched() {
  const response = await fetch(location.href, { redirect: 'error', signal: AbortSignal.timeout(60000) })
  if (!response.ok) throw new Error(String(response.status))
  return new DOMParser().parseFromString(await response.text(), 'text/html')
}

while (main.dataset.refresh) {
  await new Promise((resolve) => setTimeout(resolve, main.dataset.refresh * 1000))
  if (document.hidden) await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }))
  try {
    const page = await fetched()
    renew(main, page.querySelector('main'))
    document.title = page.title
    alarm.hidden = true
  } catch {
    alarm.hidden = false
  }
}
`

const maxWaitSeconds = 60;

export const patientFetch: typeof fetch = async (url, options) => {
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(url, options);
    const wait = Number(response.headers.get("retry-after") ?? NaN);
    const refused = response.status === 429 || response.status === 503;
    if (!refused || !(wait <= maxWaitSeconds) || attempt === 4) return response;
    await response.body?.cancel();
    await new Promise((resolve) => setTimeout(resolve, (wait + Math.random()) * 1000));
  }
};

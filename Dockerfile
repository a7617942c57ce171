FROM python:3.12-slim

# For an accelerator: EXTRAS=[torch], [omnivoice] or [voxcpm], and the index that has torch's build
# for that device.
ARG EXTRAS=""
ARG TORCH_INDEX_URL=""

COPY . /src
RUN if [ -n "$TORCH_INDEX_URL" ]; then \
        pip install --no-cache-dir --index-url "$TORCH_INDEX_URL" "torch>=2.14.1,<2.15" torchaudio; \
    fi \
    && pip install --no-cache-dir "/src$EXTRAS" \
    && rm -r /src \
    && useradd --create-home --uid 1000 rhapsode \
    && install -d -o rhapsode -g rhapsode /var/lib/rhapsode /var/cache/rhapsode

ENV RHAPSODE_HOME=/var/lib/rhapsode HF_HOME=/var/cache/rhapsode
USER rhapsode
WORKDIR /home/rhapsode
EXPOSE 8000
CMD ["rhapsode", "serve", "--host", "0.0.0.0"]

name: Install evoledger
description: Puts the binary of one release on the path, if it has the checksum that you pinned
inputs:
  release:
    description: The address of the release's files, as https://github.com/OWNER/REPOSITORY/releases/download/v0.2.0
    required: true
  sha256:
    description: The SHA-256 of that release's SHA256SUMS, which pins the binary of every system
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        RELEASE: ${{ inputs.release }}
        SHA256: ${{ inputs.sha256 }}
      run: '"$GITHUB_ACTION_PATH/.github/install"'

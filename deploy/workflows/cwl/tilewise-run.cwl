cwlVersion: v1.2
class: CommandLineTool
doc: Runs a Tilewise job file whose inputs and outputs lie beside it.

requirements:
  NetworkAccess:
    networkAccess: true
  EnvVarRequirement:
    envDef:
      TILEWISE_REQUIRE_SERVER: "1"
  InitialWorkDirRequirement:
    listing:
      - $(inputs.job)
      - $(inputs.data)

baseCommand: [tilewise, run, --json]
arguments:
  - ./$(inputs.job.basename)

inputs:
  job:
    type: File
  data:
    doc: The files that the job reads, under the names that it gives them.
    type: File[]
  results:
    doc: The names of the files that the job writes.
    type: string[]
  server:
    type: string
    inputBinding: {prefix: --server=, separate: false}
  request_id:
    doc: The same for a retry, and new when the data change.
    type: string?
    inputBinding: {prefix: --request-id=, separate: false}

stdout: tilewise-report.json
outputs:
  matrices:
    type: File[]
    outputBinding:
      glob: $(inputs.results)
  report:
    type: stdout

temporaryFailCodes: [75]
permanentFailCodes: [1, 2, 3]

# Runs a job file from a volume that also holds its inputs and takes its outputs.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: tilewise-run
spec:
  entrypoint: run
  arguments:
    parameters:
      - {name: image, value: "tilewise:0.1.0-cpu"}
      - {name: server, value: "tilewise:7410"}
      - {name: claim, value: tilewise-data}
      - {name: job, value: /data/fit.yaml}
  templates:
    - name: run
      inputs:
        parameters:
          - {name: image}
          - {name: server}
          - {name: claim}
          - {name: job}
      retryStrategy:
        limit: "3"
        retryPolicy: Always
        # Everything but a wrong job and one that someone cancelled.
        expression: "lastRetry.exitCode != '1' && lastRetry.exitCode != '2'"
        backoff: {duration: 10s, factor: "2"}
      # The image's user, who could not otherwise write the outputs.
      securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      volumes:
        - name: credentials
          secret: {secretName: tilewise-client, optional: true}
        - name: data
          persistentVolumeClaim:
            claimName: "{{inputs.parameters.claim}}"
      container:
        image: "{{inputs.parameters.image}}"
        command: [tilewise]
        args:
          - run
          - "{{inputs.parameters.job}}"
          - --json
          - "--request-id=argo/{{workflow.uid}}/{{inputs.parameters.job}}"
        env:
          - {name: TILEWISE_SERVER, value: "{{inputs.parameters.server}}"}
          - {name: TILEWISE_REQUIRE_SERVER, value: "1"}
        # For a protected service: TILEWISE_TOKEN, and TILEWISE_TLS_CA with the file that it names.
        envFrom:
          - secretRef: {name: tilewise-client, optional: true}
        volumeMounts:
          - {name: credentials, mountPath: /run/tilewise, readOnly: true}
          - {name: data, mountPath: /data}

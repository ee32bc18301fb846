apiVersion: v1
kind: Service
metadata:
  {{- include "kbheal.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "kbheal.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
    {{- if .Values.statusPage.exposed }}
    - {name: status, port: 8081, targetPort: status}
    {{- end }}
